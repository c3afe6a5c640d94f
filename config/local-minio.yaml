# yaml-language-server: $schema=schema.json
# Loads JSON from the MinIO that `npm run local` or `docker compose up` starts. To land a file:
#   curl -T orders.json --aws-sigv4 aws:amz:us-east-1:s3 -u longshore:longshore-local \
#     -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' http://127.0.0.1:9000/landing/orders/
storage:
  s3://landing: &minio
    endpoint: http://127.0.0.1:9000
    region: us-east-1
    accessKeyId: longshore
    secretAccessKey: longshore-local
  s3://lake: *minio

streams:
  orders:
    source: s3://landing/orders
    options:
      cloudFiles.format: json
      cloudFiles.inferColumnTypes: true
    sink: { format: delta, path: s3://lake/orders }

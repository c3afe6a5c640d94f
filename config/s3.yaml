# yaml-language-server: $schema=schema.json
# A daemon with two streams on S3. Every key is described in docs/reference/options.md.

http:
  host: 127.0.0.1
  port: 8080
  token: ${LONGSHORE_TOKEN} # From the environment. The API and the webhook ask for it.

# Only for places that the AWS SDK's usual credentials do not reach. The longest prefix applies.
storage:
  s3://partner-drop:
    region: eu-west-1
    accessKeyId: partner-key-id
    secretAccessKey: ${PARTNER_SECRET_KEY}

streams:
  orders:
    source: s3://landing/orders
    options: # Auto Loader's names, in any case. "cloudFiles." is optional.
      cloudFiles.format: json
      cloudFiles.inferColumnTypes: true
      cloudFiles.schemaHints: total DECIMAL(12,2), attributes MAP<STRING, STRING>
      cloudFiles.maxFilesPerTrigger: 1000
      cloudFiles.maxBytesPerTrigger: 1g
      modifiedAfter: 2026-01-01T00:00:00Z
      # Rows arrive without listing, once "longshore notifications setup" has made this queue:
      # cloudFiles.useNotifications: true
      # cloudFiles.queueUrl: https://sqs.eu-west-1.amazonaws.com/123456789012/longshore-orders
    metadataColumn: _metadata # Each file's name, size and time, beside _source_file and _loaded_at.
    sink: { format: delta, path: s3://lake/orders }
    # Apart from the table, so that deleting the table by mistake is noticed instead of starting afresh.
    checkpointLocation: s3://lake-checkpoints/orders

  prices:
    source: s3://partner-drop/prices/20*
    options:
      cloudFiles.format: csv
      pathGlobFilter: "*.csv.gz"
      cloudFiles.allowOverwrites: true # The partner corrects a file by sending it again,
      replaceOverwrites: true # and its rows then replace the earlier ones.
    schema: sku STRING, price DECIMAL(10,2), valid_from DATE # Any other column is rescued.
    trigger: { processingTime: 5 minutes } # Fewer, larger commits. Without a trigger: as files arrive.
    sink: { format: delta, path: s3://lake/prices }
    checkpointLocation: s3://lake-checkpoints/prices

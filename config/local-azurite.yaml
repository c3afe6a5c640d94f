# yaml-language-server: $schema=schema.json
# Loads JSON from the Azurite that `npm run local` or `docker compose up` starts. To land a file:
#   az storage blob upload -f orders.json -c landing -n orders/orders.json --account-name longshore \
#     --account-key bG9uZ3Nob3JlLWxvY2Fs --blob-endpoint http://127.0.0.1:10000/longshore
storage:
  az://landing: &azurite
    endpoint: http://127.0.0.1:10000/longshore
    queueEndpoint: http://127.0.0.1:10001/longshore
    account: longshore
    accountKey: bG9uZ3Nob3JlLWxvY2Fs
  az://lake: *azurite

streams:
  orders:
    source: az://landing/orders
    options:
      cloudFiles.format: json
      cloudFiles.inferColumnTypes: true
    sink: { format: delta, path: az://lake/orders }

# yaml-language-server: $schema=schema.json
# Files into PostgreSQL, and that table out to Delta: longshore run config/databases.yaml
# The second stream reports an error, and tries again, until the first has made the table.
# DATABASE_URL is such as postgresql://user:password@localhost/shop, or mysql://...
streams:
  orders:
    source: ../samples
    options:
      cloudFiles.inferColumnTypes: true
    checkpointLocation: ../.demo/checkpoints/orders # a database sink has no folder to keep it in
    sink:
      format: jdbc
      url: ${DATABASE_URL:-postgresql://localhost/postgres}
      dbtable: orders
      mode: upsert # or append, the default, or overwrite
      keys: [id]

  orders-copy:
    source: ${DATABASE_URL:-postgresql://localhost/postgres}
    options:
      dbtable: orders
      columns: [id]
      incrementalColumn: id # without it, one snapshot
      incrementalLag: 1000 # how many ids late a row may commit; without it, the server says what is open
      partitionColumn: id
      numPartitions: 4
    trigger: { processingTime: 1 minute }
    sink: { format: delta, path: ../.demo/orders-copy }

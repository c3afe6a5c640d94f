# yaml-language-server: $schema=schema.json
# SQL, expectations, several sinks and a window: longshore run config/transforms.yaml
# To try the SQL and write nothing: longshore preview config/transforms.yaml --name orders
streams:
  orders:
    sources: # united in one stream; `source` names just one
      monday: ../samples/monday
      tuesday: { url: ../samples/tuesday, pathGlobFilter: "*.json" }
    options:
      cloudFiles.inferColumnTypes: true
      cloudFiles.schemaHints: quantity INT
    transform: |
      select * exclude (ship), ship.port, batch_time as loaded_at
      from batch
    expectations:
      bulk: quantity > 1 # only counted
      has_quantity: { condition: quantity is not null, onViolation: quarantine }
      has_id: { condition: id is not null, onViolation: fail }
    quarantine: { path: ../.demo/transforms/quarantine } # by default, in the checkpoint
    sinks: # each gets every batch once; `sink` names just one
      lake: { format: delta, path: ../.demo/transforms/orders }
      export: # a file sink cannot take rows back, so this stream cannot be replayed
        format: json
        path: ../.demo/transforms/export
        transform: select id, item, port, _rescued_data from batch # for this sink alone

  orders-a-minute:
    source: ../samples
    options:
      cloudFiles.inferColumnTypes: true
    trigger: { processingTime: 5 seconds }
    window: { length: 1 minute, slide: 10 seconds }
    transform: select batch_time as until, count(*) as orders, count(distinct item) as items from batch
    rescued: drop # a count has no use for them
    sink: { format: delta, path: ../.demo/transforms/orders-a-minute }

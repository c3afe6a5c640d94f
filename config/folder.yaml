# yaml-language-server: $schema=schema.json
# The smallest useful config: longshore run config/folder.yaml --once
# Relative paths start from this file's folder.
streams:
  orders:
    source: ../samples
    options:
      cloudFiles.format: json
      cloudFiles.inferColumnTypes: true
    sink: { format: delta, path: ../.demo/orders }

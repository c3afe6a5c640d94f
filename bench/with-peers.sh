#!/usr/bin/env bash
# Runs a command with the benchmark's peers, which are fetched on first use.
set -euo pipefail
source "$(dirname "$0")/../scripts/local-servers.sh"

install_conda polars python=3.13 polars=1.44.2
install_conda delta deltalake=1.5.0 pyarrow
install chdb npm install --prefix "$tools/chdb" --ignore-scripts chdb@3.4.0
install duckdb-2 npm install --prefix "$tools/duckdb-2" --ignore-scripts @duckdb/node-api@2.0.0-r.1

LONGSHORE_TOOLS=$tools "$@"

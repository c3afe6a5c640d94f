#!/usr/bin/env bash
# What compose.yaml starts, without Docker. It runs until interrupted, and keeps its data in LONGSHORE_LOCAL_DATA.
set -euo pipefail
source "$(dirname "$0")/local-servers.sh"
data=${LONGSHORE_LOCAL_DATA:-$tools/data}

for port in 9000 10000 10001; do
  node -e "net.createServer().listen($port, '127.0.0.1').unref()" 2>/dev/null ||
    { echo "Port $port is in use. Stop what is listening there." >&2; exit 1; }
done

mkdir -p "$data/azurite"
start_minio "$data/minio" 9000 longshore longshore-local
AZURITE_ACCOUNTS=longshore:bG9uZ3Nob3JlLWxvY2Fs start_azurite 10000 10001 --location "$data/azurite"
await minio -f http://127.0.0.1:9000/minio/health/cluster
await azurite http://127.0.0.1:10001
node "$root/scripts/local-buckets.js" http://127.0.0.1:9000 http://127.0.0.1:10000

cat <<END
MinIO is at http://127.0.0.1:9000 and Azurite at http://127.0.0.1:10000/longshore, each with "landing" and "lake".
In another terminal: npx longshore run config/local-minio.yaml (or config/local-azurite.yaml). Ctrl-C stops both servers.
END
wait

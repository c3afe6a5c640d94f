#!/usr/bin/env bash
# Runs a command with real servers on loopback, and stops them afterwards.
# The servers and delta-rs come from conda-forge, through micromamba, and are kept in LONGSHORE_TOOLS.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
tools=${LONGSHORE_TOOLS:-$root/.tools}
data=$(mktemp -d)
pids=()

stop() {
  for pid in "${pids[@]}"; do kill "$pid" 2>/dev/null || true; done
  wait
  rm -rf "$data"
}
trap stop EXIT

install() {
  local name=$1
  shift
  [ -e "$tools/$name/.ready" ] && return
  command -v micromamba >/dev/null || { echo "Install micromamba first: it fetches $name." >&2; exit 1; }
  rm -rf "${tools:?}/$name"
  micromamba create -y -p "$tools/$name" -c conda-forge --override-channels "$@" >"$data/install.log" 2>&1 ||
    { cat "$data/install.log" >&2; exit 1; }
  touch "$tools/$name/.ready"
}

free_port() {
  node -e "const s = net.createServer().listen(0, '127.0.0.1', () => { process.stdout.write(String(s.address().port)); s.close(); })"
}

start() {
  local name=$1
  shift
  "$@" >"$data/$name.log" 2>&1 &
  pids+=($!)
}

await() {
  for _ in $(seq 300); do
    curl -sf -o /dev/null "$2" && return
    sleep 0.2
  done
  cat "$data/$1.log" >&2
  echo "$1 did not start." >&2
  exit 1
}

export AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=testkey AWS_SECRET_ACCESS_KEY=testsecret123 AWS_REGION=us-east-1

install minio minio-server
install delta deltalake=1.5.0 pyarrow
export TEST_PYTHON=$tools/delta/bin/python

minio_port=$(free_port)
export TEST_MINIO=http://127.0.0.1:$minio_port
start minio env MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY \
  MINIO_BROWSER=off MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off \
  "$tools/minio/bin/minio" server "$data/minio" --address "127.0.0.1:$minio_port" --certs-dir "$data/certs" --quiet
await minio "$TEST_MINIO/minio/health/cluster"

PATH=$root/node_modules/.bin:$PATH "$@"

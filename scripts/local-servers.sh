# Sourced by the scripts beside it: installs servers, starts them on loopback, and stops them on exit.
# They come from conda-forge, through micromamba, or from npm, and are kept in LONGSHORE_TOOLS.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=${LONGSHORE_TOOLS:-$root/.tools}
scratch=$(mktemp -d)
pids=()

stop() {
  for pid in ${pids[@]+"${pids[@]}"}; do kill "$pid" 2>/dev/null || true; done
  wait
  rm -rf "$scratch"
}
trap stop EXIT

# install NAME COMMAND...: runs the command unless NAME is already there.
install() {
  local name=$1
  shift
  [ -e "$tools/$name/.ready" ] && return
  command -v "$1" >/dev/null || { echo "Install $1 first: it fetches $name." >&2; exit 1; }
  echo "Installing $name into $tools" >&2
  rm -rf "${tools:?}/$name"
  "$@" >"$scratch/install.log" 2>&1 || { cat "$scratch/install.log" >&2; exit 1; }
  touch "$tools/$name/.ready"
}

install_conda() {
  install "$1" micromamba create -y -p "$tools/$1" -c conda-forge --override-channels "${@:2}"
}

# free_ports COUNT: all are held open until the last is chosen, so that no two are the same.
free_ports() {
  node -e "
    const servers = Array.from({ length: $1 }, () => net.createServer().listen(0, '127.0.0.1').unref());
    Promise.all(servers.map((it) => events.once(it, 'listening')))
      .then(() => console.log(servers.map((it) => it.address().port).join(' ')))"
}

start() {
  local name=$1
  shift
  "$@" >"$scratch/$name.log" 2>&1 &
  pids+=($!)
}

# await NAME CURL_ARGUMENTS...
await() {
  for _ in $(seq 300); do
    curl -s -o /dev/null "${@:2}" && return
    sleep 0.2
  done
  cat "$scratch/$1.log" >&2
  echo "$1 did not start." >&2
  exit 1
}

# start_minio FOLDER PORT USER PASSWORD
start_minio() {
  install_conda minio minio-server
  start minio env MINIO_ROOT_USER="$3" MINIO_ROOT_PASSWORD="$4" \
    MINIO_BROWSER=off MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off \
    "$tools/minio/bin/minio" server "$1" --address "127.0.0.1:$2" --certs-dir "$scratch/certs" --quiet
}

# start_azurite BLOB_PORT QUEUE_PORT OPTIONS...: later versions need Node 22.
start_azurite() {
  install azurite npm install --prefix "$tools/azurite" --ignore-scripts azurite@3.35.0
  start azurite node "$tools/azurite/node_modules/azurite/dist/src/azurite.js" \
    --disableTelemetry --skipApiVersionCheck --silent --blobHost 127.0.0.1 --blobPort "$1" \
    --queueHost 127.0.0.1 --queuePort "$2" --tableHost 127.0.0.1 --tablePort 0 "${@:3}"
}

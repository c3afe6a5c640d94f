#!/usr/bin/env bash
# Builds the Dockerfile with buildah and runs it with podman, with no network: the base image is put together from this
# machine's node and npm, and packages come from npm's cache, so run `npm ci` first. Then it runs the chart's pod from
# that image. It needs root, runc, catatonit, and helm, which with-cluster.sh brings.
set -euo pipefail
cd "$(dirname "$0")/.."

skip() { echo "WARNING: the image was NOT checked: $1" >&2; exit 0; }
fail() { echo "FAILED: $1" >&2; podman logs "$container" >&2; exit 1; }

for tool in buildah podman runc catatonit helm; do
  command -v $tool >/dev/null || { echo "Install $tool first." >&2; exit 1; }
done
[ "$(id -u)" = 0 ] || skip "it needs root."
unshare --mount --pid --net --fork true || skip "this kernel does not let us make namespaces."

work=$(mktemp -d)
store=(--root "$work/store" --runroot "$work/run" --storage-driver vfs)
buildah() { command buildah "${store[@]}" "$@"; }
podman() {
  command podman "${store[@]}" --tmpdir "$work/podman" --runtime runc --cgroup-manager cgroupfs --events-backend none "$@"
}
export CONTAINERS_CONF=$work/containers.conf
# podman's own limits can be above what the machine allows, and it would download the image that holds a pod open.
cat >"$CONTAINERS_CONF" <<END
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
infra_image = "localhost/pause"
END
trap 'podman pod rm --all --force >/dev/null; podman rm --all --force >/dev/null; rm -rf "$work"' EXIT

base=$work/base
mkdir -p "$base"/{etc,root,usr/bin,usr/local/{bin,lib}} "$work"/{data/landing,config}
mkdir -m 1777 "$base/tmp"
ln -s usr/bin "$base/bin"
for program in sh env ln node; do
  path=$(type -P $program)
  cp -L "$path" "$base/usr/bin/"
  # Native addons link against parts of libc that node itself may not.
  for library in $(ldd "$path" | grep -o '/[^ ]*'); do
    cp -L --parents "$library" "$base"
    [[ $library != */libc.so.6 ]] || cp -L --parents "${library%/*}"/lib{dl.so.2,pthread.so.0,rt.so.1} "$base"
  done
done
cp -r "$(dirname "$(readlink -f "$(type -P npm)")")/.." "$base/usr/local/lib/npm"
ln -s ../lib/npm/bin/npm-cli.js "$base/usr/local/bin/npm"
cp -L --parents /etc/ssl/certs/ca-certificates.crt "$base"
printf 'offline=true\nregistry=%s\n' "$(npm config get registry)" >"$base/root/.npmrc"
printf 'root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n' >"$base/etc/passwd"

# image_of NAME SOURCE DESTINATION SETTINGS...
image_of() {
  local draft
  draft=$(buildah from scratch)
  buildah add --quiet "$draft" "$2" "$3"
  buildah config "${@:4}" "$draft"
  buildah commit --quiet --rm "$draft" "localhost/$1" >/dev/null
}
image_of base "$base" / --env PATH=/usr/local/bin:/usr/bin
image_of pause "$(readlink -f "$(type -P catatonit)")" /catatonit --entrypoint '["/catatonit", "-P"]'

# Only Docker's format keeps a health check.
buildah build --format docker --runtime runc --pull-never --network none --build-arg BASE=localhost/base \
  --volume "$(npm config get cache):/root/.npm" --tag localhost/longshore .

printf 'id\n1\n2\n' >"$work/data/landing/a.csv"
echo 'streams: { orders: { source: /data/landing, sink: { path: /data/table } } }' >"$work/config/config.yaml"
chown -R 1000:1000 "$work/data"
container=daemon
podman run --detach --name daemon --pull never --network none \
  --read-only --read-only-tmpfs=false --tmpfs /tmp:mode=1777 --cap-drop ALL --security-opt no-new-privileges \
  --volume "$work/data:/data" --volume "$work/config:/etc/longshore:ro" localhost/longshore >/dev/null

# eventually DESCRIPTION COMMAND...
eventually() {
  for _ in $(seq 60); do
    "${@:2}" >/dev/null 2>&1 && return
    sleep 0.5
  done
  fail "$1"
}
holds() { [ "$(podman exec "$container" node -p "$2")" = true ] || fail "$1"; }
has_rows() {
  podman exec "$container" longshore query --json /data/table 'select count(*) as n from t' | grep -E "\"n\": ?$1\b"
}
is_confined() {
  holds "it is not root" 'process.getuid() === 1000'
  holds "the root is read-only" '/^\S+ \/ \S+ ro,/m.test(fs.readFileSync("/proc/mounts", "utf8"))'
  holds "it has no capabilities" '/^CapBnd:\s+0+$/m.test(fs.readFileSync("/proc/1/status", "utf8"))'
}

eventually "the health check passes" podman healthcheck run daemon
eventually "the file is loaded" has_rows 2
eventually "the dashboard is served" podman exec daemon node -e \
  'fetch("http://127.0.0.1:8080/ui/main.js").then((it) => assert(it.ok))'
is_confined
holds "no development dependency is there" \
  'Object.keys(require("/app/package.json").devDependencies).filter((it) => !it.startsWith("@types/"))
     .every((it) => !fs.existsSync(`/app/node_modules/${it}`))'
! podman exec --env LONGSHORE_HTTP_PORT=8081 daemon node -e \
  "$(podman inspect --format '{{index .Config.Healthcheck.Test 3}}' daemon)" 2>/dev/null ||
  fail "the health check fails when nothing answers"
podman kill --signal TERM daemon >/dev/null
[ "$(podman wait daemon)" = 0 ] || fail "SIGTERM ends it with status 0"
echo "The image ($(podman images --format '{{.Size}}' localhost/longshore)) loads a file as non-root on a read-only root, and stops cleanly."

# The pod takes over the container's table and checkpoint, so it must load only the new file.
printf 'id\n3\n' >"$work/data/landing/b.csv"
cat >"$work/values.yaml" <<END
image: { repository: localhost/longshore, tag: latest, pullPolicy: Never }
token: { secretName: api }
streams: { orders: { source: /data/landing, sink: { path: /data/table } } }
volumes: [{ name: data, hostPath: { path: $work/data, type: Directory } }]
volumeMounts: [{ name: data, mountPath: /data }]
END
# podman refuses ports in a pod without a network, and the probes name a port. The Secret's value is given in its place.
helm template longshore helm --values "$work/values.yaml" -s templates/config.yaml -s templates/deployment.yaml | node -e '
  const objects = require("yaml").parseAllDocuments(fs.readFileSync(0, "utf8")).map((it) => it.toJS());
  const [container] = objects.find((it) => it.kind === "Deployment").spec.template.spec.containers;
  for (const key of ["ports", "startupProbe", "readinessProbe", "livenessProbe"]) delete container[key];
  container.env = container.env.map((it) => (it.valueFrom ? { name: it.name, value: "a-token-for-this-check" } : it));
  console.log(objects.map((it) => require("yaml").stringify(it)).join("---\n"));' >"$work/pod.yaml"
podman kube play --quiet --network none "$work/pod.yaml" >/dev/null
container=$(podman ps --all --quiet --filter 'name=-longshore$')

# answers STATUS PATH [TOKEN]
answers() {
  podman exec "$container" node -e '
    const [status, path, token] = process.argv.slice(1);
    fetch(`http://127.0.0.1:8080${path}`, { headers: token ? { authorization: `Bearer ${token}` } : {} })
      .then((it) => assert.equal(it.status, status))' "$@"
}
eventually "the pod answers the probes' path" answers 200 /healthz
eventually "the pod loads the new file, and only that" has_rows 3
answers 401 /v1/streams || fail "the pod's API wants a token"
answers 200 /v1/streams a-token-for-this-check || fail "the pod's API takes its token"
is_confined
podman stop --time 30 "$container" >/dev/null
[ "$(podman inspect --format '{{.State.ExitCode}}' "$container")" = 0 ] || fail "the pod stops with status 0"
echo "The chart's pod goes on from the same checkpoint, guards its API with the token, and stops cleanly."

#!/usr/bin/env bash
# Runs a command with helm, kubectl and promtool on PATH, and KUBECONFIG naming a real API server on loopback.
# There is no node, so objects are validated and stored, and no pod starts.
set -euo pipefail
source "$(dirname "$0")/local-servers.sh"

# Unpacked, because installing Debian's package starts a server; conda-forge's has no promtool.
unpack_promtool() { (cd "$scratch" && apt-get download prometheus && mkdir -p "$tools" && dpkg -x prometheus_*.deb "$tools/promtool"); }
command -v promtool >/dev/null || install promtool unpack_promtool
install_conda kubernetes kubernetes-helm kubernetes-client kubernetes-server etcd
export PATH=$root/node_modules/.bin:$tools/kubernetes/bin:$PATH:$tools/promtool/usr/bin

read -r client peer api < <(free_ports 3)
export KUBECONFIG=$scratch/kubeconfig KUBECACHEDIR=$scratch/kubectl
export HELM_CACHE_HOME=$scratch/helm HELM_CONFIG_HOME=$scratch/helm HELM_DATA_HOME=$scratch/helm
key=$scratch/accounts.key
openssl genrsa -out "$key" 2048 2>/dev/null
echo 'testtoken,admin,1,"system:masters"' >"$scratch/tokens.csv"

start etcd etcd --data-dir "$scratch/etcd" --initial-cluster "default=http://127.0.0.1:$peer" \
  --listen-client-urls "http://127.0.0.1:$client" --advertise-client-urls "http://127.0.0.1:$client" \
  --listen-peer-urls "http://127.0.0.1:$peer" --initial-advertise-peer-urls "http://127.0.0.1:$peer"
start apiserver kube-apiserver --etcd-servers "http://127.0.0.1:$client" --cert-dir "$scratch/certs" \
  --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$api" --endpoint-reconciler-type none \
  --token-auth-file "$scratch/tokens.csv" --authorization-mode RBAC --service-cluster-ip-range 10.0.0.0/24 \
  --service-account-key-file "$key" --service-account-signing-key-file "$key" \
  --service-account-issuer "https://127.0.0.1:$api"
# Asked politely, it waits for the etcd that is stopping beside it. Its data is thrown away anyway.
trap 'kill -KILL "${pids[-1]}"; stop 2>/dev/null' EXIT
await apiserver -f --cacert "$scratch/certs/apiserver.crt" -H 'Authorization: Bearer testtoken' "https://127.0.0.1:$api/readyz"

{
  kubectl config set-cluster test --server "https://127.0.0.1:$api" --certificate-authority "$scratch/certs/apiserver.crt"
  kubectl config set-credentials test --token testtoken
  kubectl config set-context test --cluster test --user test
  kubectl config use-context test
} >/dev/null

TEST_KUBECONFIG=$KUBECONFIG "$@"

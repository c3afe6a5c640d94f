#!/usr/bin/env bash
# Runs a command with real servers on loopback, and stops them afterwards. TEST_* variables say where they are.
set -euo pipefail
source "$(dirname "$0")/local-servers.sh"

read -r minio blob queue moto pubsub < <(free_ports 5)

export AWS_EC2_METADATA_DISABLED=true METADATA_SERVER_DETECTION=none
export AWS_ACCESS_KEY_ID=testkey AWS_SECRET_ACCESS_KEY=testsecret123 AWS_REGION=us-east-1

install_conda delta deltalake=1.5.0 pyarrow
export TEST_PYTHON=$tools/delta/bin/python

install_conda iceberg pyiceberg=0.11.1 pyarrow sqlalchemy boto3
export TEST_ICEBERG_PYTHON=$tools/iceberg/bin/python

# Only one test file needs its REST catalog, and starts it.
install_conda seaweedfs seaweedfs=4.18
export TEST_WEED_BINARY=$tools/seaweedfs/bin/weed

install_conda ssh openssh
export TEST_OPENSSH=$tools/ssh

install_conda gnupg gnupg
export TEST_GPG=$tools/gnupg/bin/gpg

install chdb npm install --prefix "$tools/chdb" --ignore-scripts chdb@3.4.0
export TEST_CHDB=$tools/chdb/node_modules/chdb

export TEST_MINIO_BINARY=$tools/minio/bin/minio TEST_MINIO=http://127.0.0.1:$minio
start_minio "$scratch/minio" "$minio" "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY"

export TEST_AZURITE=http://127.0.0.1:$blob/testacct TEST_AZURITE_QUEUE=http://127.0.0.1:$queue/testacct
AZURITE_ACCOUNTS=testacct:dGVzdHNlY3JldDEyMw== start_azurite "$blob" "$queue" --inMemoryPersistence

install_conda moto moto=5.1 flask flask-cors
export TEST_MOTO=http://127.0.0.1:$moto
start moto "$tools/moto/bin/python" "$(dirname "$0")/moto-server.py" -H 127.0.0.1 -p "$moto"

# Tests restart Temporal, so each file starts its own.
install_conda temporal temporalio-cli
export TEST_TEMPORAL_BINARY=$tools/temporal/bin/temporal

# The Pub/Sub emulator comes only with the Google Cloud SDK.
sdk=${CLOUD_SDK_ROOT:-$(dirname "$(dirname "$(readlink -f "$(command -v gcloud || echo /)")")")}
jars=("$sdk"/platform/pubsub-emulator/lib/cloud-pubsub-emulator-*.jar)
if [ -e "${jars[0]}" ] && command -v java >/dev/null; then
  export TEST_PUBSUB=http://127.0.0.1:$pubsub
  start pubsub java -XX:TieredStopAtLevel=1 -jar "${jars[0]}" --host=127.0.0.1 --port="$pubsub"
  await pubsub "$TEST_PUBSUB"
else
  echo "WARNING: no Pub/Sub emulator, so its tests are skipped. It needs Java and: gcloud components install pubsub-emulator" >&2
fi

await minio -f "$TEST_MINIO/minio/health/cluster"
await azurite "$TEST_AZURITE_QUEUE"
await moto -f "$TEST_MOTO/moto-api/"

source "$root/scripts/database-servers.sh"

PATH=$root/node_modules/.bin:$PATH "$@"

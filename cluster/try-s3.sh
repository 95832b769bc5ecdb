#!/bin/bash
# Run a command (default: a shell) beside a throwaway S3 server, SeaweedFS, on loopback.
#
#   cluster/try-s3.sh bgdask run bgdask-demo/footage --out s3://bgdask/store
#
# The command gets test keys and the server's address. The bucket is named "bgdask".
# The server and all that it holds are gone when the command ends.
set -euo pipefail

PATH=$PATH:${XDG_CACHE_HOME:-$HOME/.cache}/bgdask-seaweedfs/bin
command -v weed >/dev/null || { echo "SeaweedFS is missing: run cluster/install.sh s3" >&2; exit 1; }

folder=$(mktemp -d)
stop() {
    [[ -z ${server-} ]] || { kill -9 "$server" && wait "$server"; } 2>/dev/null || true
    for port in "${ports[@]}"; do rm -f /tmp/seaweedfs-*-grpc-"$port".sock; done
    rm -rf "$folder"
}
trap stop EXIT
read -ra ports < <(python3 -c '
import socket
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(8)]
print(*(each.getsockname()[1] for each in sockets))')

unset AWS_PROFILE AWS_SESSION_TOKEN AWS_ENDPOINT_URL_S3
export AWS_ACCESS_KEY_ID=bgdask-test AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true
AWS_SECRET_ACCESS_KEY=$(python3 -c 'import secrets; print(secrets.token_hex(16))')
export AWS_SECRET_ACCESS_KEY AWS_ENDPOINT_URL=http://127.0.0.1:${ports[0]}
export BGDASK_TEST_S3=s3://bgdask

cat >"$folder/s3.json" <<END
{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
  "credentials": [{"accessKey": "$AWS_ACCESS_KEY_ID", "secretKey": "$AWS_SECRET_ACCESS_KEY"}]}]}
END
(cd "$folder" && exec setsid weed -logdir=. server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 \
    -master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=1024 -volume.max=32 \
    -volume.minFreeSpace=100MiB -s3 -s3.config=s3.json -s3.port.iceberg=0 \
    -s3.localSocket="$folder/s3.sock" -filer.localSocket="$folder/filer.sock" \
    -s3.port="${ports[0]}" -s3.port.grpc="${ports[1]}" \
    -master.port="${ports[2]}" -master.port.grpc="${ports[3]}" \
    -volume.port="${ports[4]}" -volume.port.grpc="${ports[5]}" \
    -filer.port="${ports[6]}" -filer.port.grpc="${ports[7]}" >log 2>&1) &
server=$!

request() {
    curl -sf -o /dev/null --noproxy '*' --max-time 5 --aws-sigv4 "aws:amz:$AWS_REGION:s3" \
        --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
        -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' -X "$1" "${@:3}" "$AWS_ENDPOINT_URL/$2"
}
until request PUT bgdask || true; request PUT bgdask/ready --data-binary yes; do
    if ((SECONDS > 90)) || ! kill -0 "$server"; then
        tail "$folder/log" >&2
        echo "SeaweedFS did not start" >&2
        exit 1
    fi
    sleep 0.3
done
request DELETE bgdask/ready

"${@:-$SHELL}"

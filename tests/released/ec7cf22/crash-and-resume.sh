#!/usr/bin/env bash
# Copies a file, kills the copy half way with `kill -9`, and runs the same command again.
set -euo pipefail
if [ -z "${ONCEWARD_BIN:-}" ]; then
  cd "$(dirname "$0")/.."
  # The first build takes some minutes. S3 is left out, as this needs no server.
  cargo build --locked --no-default-features --features cli,component
  ONCEWARD_BIN=$(cd "${CARGO_TARGET_DIR:-target}" && pwd)/debug/onceward
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
show() { printf '\n$ %s\n' "$*"; }
durable() { "$ONCEWARD_BIN" status out/copy --json | sed -n 's/^  "durable_bytes": \([0-9]*\).*/\1/p'; }

head -c $((256 << 20)) /dev/urandom >source

show 'onceward cp source out/copy &   # and kill -9 half way'
"$ONCEWARD_BIN" cp source out/copy --persist-every 256KiB &
while kill -0 $! && [ "0$(durable)" -lt $((128 << 20)) ]; do :; done
kill -9 $!
wait $! 2>/dev/null || true

show 'ls out   # no partial file'
ls out
show 'onceward status out'
"$ONCEWARD_BIN" status out
show 'onceward cp source out/copy'
"$ONCEWARD_BIN" cp source out/copy
show 'cmp source out/copy && ls -A out'
cmp source out/copy
ls -A out

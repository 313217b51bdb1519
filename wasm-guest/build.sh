#!/usr/bin/env bash
# Builds the component into host/rust/component/: onceward.wasm and its WIT, for any host to take,
# and its machine code for x86-64 Linux. The result is committed, so that installing the host needs no
# WebAssembly target, and on most machines no Cranelift.
#
#   wasm-guest/build.sh           build it
#   wasm-guest/build.sh --check   fail if the committed one is stale
set -euo pipefail
cd "$(dirname "$0")/.."
out=host/rust/component

# Builds differ between compilers, so staleness is judged by what went in and what came out.
digest() {
  {
    find core/src core/Cargo.toml wasm-guest/src wasm-guest/Cargo.toml wasm-guest/build.sh wit \
      host/rust/src/runtime/component/config.rs "$out"/onceward.* "$out"/*.cwasm -type f | LC_ALL=C sort | xargs git hash-object
    cargo tree --locked -p onceward-guest --target wasm32-wasip2 -e normal,no-proc-macro --prefix none |
      cut -d' ' -f1,2 | LC_ALL=C sort -u
  } | git hash-object --stdin
}

if [ "${1:-}" = --check ]; then
  [ "$(digest)" = "$(cat "$out/digest")" ] && exit
  echo "$out is stale: run wasm-guest/build.sh and commit the result" >&2
  exit 1
fi

rustup target list --installed | grep -qx wasm32-wasip2 || rustup target add wasm32-wasip2
cargo fetch --quiet --locked
flags=(-Ctarget-feature=+simd128)
for sources in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
  flags+=("--remap-path-prefix=$sources=crates")
done
CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f'; echo "${flags[*]}") \
  cargo build --locked -p onceward-guest --target wasm32-wasip2 --profile guest
mkdir -p "$out"
install -m 644 "${CARGO_TARGET_DIR:-target}/wasm32-wasip2/guest/onceward_guest.wasm" "$out/onceward.wasm"
cp wit/onceward.wit "$out/onceward.wit"
[ "$(uname -sm)" = "Linux x86_64" ] || export ONCEWARD_COMPILE_FOR=x86_64-unknown-linux-gnu
cargo build --locked -p onceward-compiler --example machine-code
"${CARGO_TARGET_DIR:-target}/debug/examples/machine-code" >"$out/x86_64-linux.cwasm"
digest > "$out/digest"
echo "built the component in $out"

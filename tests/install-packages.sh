#!/usr/bin/env bash
# Installs Debian's packages and Rust's targets that the tests need, unless they are there already.
set -euo pipefail
programs=(strace jq setfacl setpriv openssl /usr/sbin/logrotate qemu-system-arm arm-none-eabi-gcc clang chromium firefox-esr javac mvn curl g++ pkg-config
  systemd-analyze bindfs svlogd xz bzip2 rsync /usr/sbin/mkfs.{ext4,xfs,btrfs})
for program in "${programs[@]}"; do
  command -v "$program" >/dev/null && continue
  as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends \
    strace jq acl util-linux openssl logrotate qemu-system-arm gcc-arm-none-eabi libnewlib-dev clang libclang-dev \
    chromium firefox-esr fonts-dejavu-core default-jdk-headless maven curl bindfs e2fsprogs xfsprogs btrfs-progs \
    runit xz-utils bzip2 rsync systemd tzdata g++ pkgconf >/dev/null
  break
done
for target in wasm32-wasip2 thumbv7em-none-eabihf; do
  rustup target list --installed | grep -qx "$target" || rustup target add "$target"
done

#!/usr/bin/env bash
# Installs the S3 servers and the other programs that the tests read our output with, from
# conda-forge, PyPI and npm, unless they are there already. Prints the directory that holds them.
set -euo pipefail
tools=${ONCEWARD_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/onceward/tools}
programs=(minio weed rclone duckdb gzip zstd cargo-deny staticcheck)
packages=(minio-server seaweedfs rclone duckdb-cli gzip zstd cargo-deny staticcheck)
if ! command -v npm >/dev/null; then
  programs+=(npm) packages+=(nodejs)
fi
if ! command -v go >/dev/null; then
  programs+=(go) packages+=(go-nocgo)
fi
if ! ls "${programs[@]/#/$tools/bin/}" >/dev/null 2>&1; then
  if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
    cat >&2 <<TEXT
The full tests need programs from conda-forge, and no micromamba, mamba or conda is on the PATH.
Install micromamba, or set ONCEWARD_TOOLS to a directory whose bin/ holds: ${programs[*]}
\`tests/run --quick\` needs none of them.
TEXT
    exit 1
  fi
  [ -d "$tools/conda-meta" ] && verb=install || verb=create
  "$conda" "$verb" --yes --quiet --prefix "$tools" --override-channels --channel conda-forge \
    "${packages[@]}" >&2
fi
# Debian's package would start a server, so only this program is taken from it.
if ! [ -x "$tools/bin/promtool" ]; then
  download=$(mktemp -d)
  (cd "$download" && apt-get download -qq prometheus >&2)
  dpkg-deb --fsys-tarfile "$download"/*.deb | tar --extract --directory "$tools" --strip-components 2 ./usr/bin/promtool
  rm -r "$download"
fi
requirements=$(dirname "$0")/requirements.txt
if ! cmp -s "$requirements" "$tools/python/requirements.txt"; then
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check --no-compile --requirement "$requirements" >&2
  cp "$requirements" "$tools/python/"
fi
package=$(dirname "$0")/../host/js
if ! cmp -s "$package/package-lock.json" "$package/node_modules/.installed"; then
  PATH=$tools/bin:$PATH npm ci --prefix "$package" --silent --no-audit --ignore-scripts >&2
  cp "$package/package-lock.json" "$package/node_modules/.installed"
fi
echo "$tools/bin"

#!/usr/bin/env bash
# Installs both versions of Flink and Java's formatter beside the other tools, unless they are there already.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$(tests/install-tools.sh)/..
scripts/fetch-flink 1.20.5 "$tools/flink-1.20"
scripts/fetch-flink 2.3.0 "$tools/flink-2.3"
[ -f "$tools/java/google-java-format-all-deps.jar" ] ||
  mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy \
    -Dartifact=com.google.googlejavaformat:google-java-format:1.28.0:jar:all-deps \
    -Dmdep.stripVersion -DoutputDirectory="$tools/java" >&2

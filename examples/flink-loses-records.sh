#!/usr/bin/env bash
# Runs one Flink job twice: on stock Flink, and with the plugin. Each time it is stopped, one of its
# pending files is deleted, and it is restored. It needs Java 17, Maven, Rust and pip.
#
# FLINK_HOME names a Flink 2 that is installed, and ONCEWARD_FLINK_JAR a plugin that is built.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

if [ -z "${FLINK_HOME:-}" ]; then
  FLINK_HOME=$root/target/flink
  "$root/scripts/fetch-flink" 2.3.0 "$FLINK_HOME"
fi
if [ -z "${ONCEWARD_FLINK_JAR:-}" ]; then
  mvn --batch-mode --quiet --file "$root/host/jvm" package
  ONCEWARD_FLINK_JAR=$root/host/jvm/flink/target/onceward-flink.jar
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
javac -proc:none -nowarn -d "$work/classes" -cp "$FLINK_HOME/lib/*" "$root/examples/LostRecords.java"
run() {
  java -XX:TieredStopAtLevel=1 -Djava.io.tmpdir="$work" -Dorg.apache.logging.log4j.level=OFF \
    -cp "$work/classes:$FLINK_HOME/lib/*:${2:-}" LostRecords "$work/$1"
}

echo "Stock Flink"
run stock
echo
echo "The same job, with onceward-flink.jar"
run onceward "$ONCEWARD_FLINK_JAR"

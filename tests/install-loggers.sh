#!/usr/bin/env bash
# Installs Logback and Log4j 2 beside the other tools, and builds the programs in tests/loggers there,
# unless that is done. Prints the directory that holds them.
set -euo pipefail
cd "$(dirname "$0")/loggers"
bin=$(../install-tools.sh)
loggers=$bin/../loggers
stamp=$(cat ../install-loggers.sh JavaLogger.java lumberjack/* | cksum)
if [ "$stamp" != "$(cat "$loggers/stamp" 2>/dev/null)" ]; then
  rm -rf "$loggers"
  for artifact in ch.qos.logback:logback-{classic,core}:1.5.38 org.slf4j:slf4j-api:2.0.17 \
    org.apache.logging.log4j:log4j-{api,core}:2.26.1; do
    mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy \
      -Dartifact="$artifact" -DoutputDirectory="$loggers" >&2
  done
  javac -proc:none -Xlint:all,-classfile -Werror -cp "$loggers/*" -d "$loggers" JavaLogger.java
  PATH=$PATH:$bin CGO_ENABLED=0 go -C lumberjack build -buildvcs=false -o "$loggers/lumberjack" >&2
  echo "$stamp" >"$loggers/stamp"
fi
echo "$loggers"

#!/usr/bin/env bash
# Runs Apache Kafka on loopback, for tests and benchmarks. Needs Java 17 and Maven.
#
#   kafka.sh start DIR PORT   Format a KRaft node in DIR unless it has one, and start it. Clients
#                             connect to PORT; the controller takes PORT+1. Lines in
#                             DIR/extra.properties override the settings below.
#   kafka.sh stop DIR         Stop it and wait. `kill DIR` does the same with SIGKILL.
#   kafka.sh classpath        Fetch the jars if they are missing, and print their class path.
set -euo pipefail

pom=$(dirname "$(realpath "$0")")/kafka/pom.xml
jars=${XDG_CACHE_HOME:-$HOME/.cache}/priorwatch/kafka-$(cksum <"$pom" | cut -d' ' -f1)

classpath() {
  if [[ ! -d $jars ]]; then
    mvn --quiet --batch-mode --file "$pom" dependency:copy-dependencies -DoutputDirectory="$jars.$$" >&2
    mv "$jars.$$" "$jars"
  fi
  echo "$jars/*"
}

start() {
  local dir=$1 port=$2 path
  path=$(classpath)
  mkdir -p "$dir"
  touch "$dir/extra.properties"
  cat - "$dir/extra.properties" >"$dir/server.properties" <<PROPERTIES
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$((port + 1))
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$((port + 1))
log.dirs=$dir/data
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
PROPERTIES
  if [[ ! -d $dir/data ]]; then
    java -XX:TieredStopAtLevel=1 -cp "$path" kafka.tools.StorageTool format \
      --cluster-id priorwatchTestCluster0 --config "$dir/server.properties" >"$dir/log" 2>&1
  fi
  java -Xmx1g -XX:+UseSerialGC -cp "$path" kafka.Kafka "$dir/server.properties" >>"$dir/log" 2>&1 </dev/null &
  echo $! >"$dir/pid"
  for _ in {1..600}; do
    (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null && return
    kill -0 $! 2>/dev/null || break
    sleep 0.2
  done
  cat "$dir/log" >&2
  echo "Kafka did not start on port $port" >&2
  return 1
}

stop() {
  local pid
  pid=$(cat "$2/pid" 2>/dev/null) || return 0
  kill "-$1" "$pid" 2>/dev/null || true
  while [[ $(ps -o state= -p "$pid") =~ ^[^Z] ]]; do sleep 0.1; done
  rm "$2/pid"
}

case ${1:-} in
  start) start "$(realpath -m "$2")" "$3" ;;
  stop) stop TERM "$2" ;;
  kill) stop KILL "$2" ;;
  classpath) classpath ;;
  *) sed -n '2,8s/^# \?//p' "$0" >&2 && exit 2 ;;
esac

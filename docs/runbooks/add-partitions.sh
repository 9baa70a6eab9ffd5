#!/bin/sh
# add-partitions.sh COUNT grows the stream's topic at both sites.
# CAUGHT_UP is a command that succeeds once the topic's other consumers have read all of it.
set -eu
. "$(dirname "$0")/operate.sh"
: "${PROD_API:?set it to the URL of the PROD API}" "${DR_API:?set it to the URL of the DR API}"
: "${CAUGHT_UP:?set it to a command that succeeds once other consumers have caught up, or to true if there are none}"

# The last offsets in the status are the sink's, one for each partition.
partitions_read() {
	call dr GET "/status?stream=$SINK" | grep -o '"offsets":\[[^]]*' | tail -n 1 | tr , '\n' | grep -c .
}

case "${1:-}" in
'' | 0* | *[!0-9]*) fail 'Give the new number of partitions, such as: add-partitions.sh 12' ;;
esac
await_protected
[ "$1" -ge "$(partitions_read)" ] || fail "The topic has $(partitions_read) partitions, and Kafka cannot remove any."

# However this ends, the source does not stay paused.
trap 'call prod PUT "/connectors/$SOURCE/resume"' EXIT
trap 'exit 1' INT TERM
call prod PUT "/connectors/$SOURCE/pause"
await '"tasks":[{"id":0,"state":"PAUSED"' call prod GET "/connectors/$SOURCE/status"
await 'caught up' sh -c "($CAUGHT_UP) && echo caught up"

reply=$(call prod PATCH "/connectors/$SOURCE/config" "{\"topic.partitions\": $1}") || fail "$reply"
call prod PUT "/connectors/$SOURCE/resume"
await "$1" partitions_read
await_protected

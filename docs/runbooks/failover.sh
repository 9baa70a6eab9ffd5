#!/bin/sh
# Promotes DR, WITHOUT ASKING. A delayed standby needs an argument: a time, or "latest". It is safe to run again.
set -eu
. "$(dirname "$0")/operate.sh"
: "${DR_API:?set it to the URL of the DR API}"

case "${1:-}" in
*[!0-9A-Za-z:+.-]*)
	echo 'usage: failover.sh [SECONDS:COUNTER | 2026-01-01T00:00:00Z | latest]' >&2
	exit 1
	;;
esac
operate "$DR_API" failover "${PROD_API:-}" "\"at\": \"${1:-}\""

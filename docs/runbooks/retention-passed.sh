#!/bin/sh
# Sends the changes again that Kafka deleted before they were read. It is safe to run again.
set -eu
. "$(dirname "$0")/operate.sh"
: "${PROD_API:?set it to the URL of the PROD API}" "${DR_API:?set it to the URL of the DR API}"

if plan=$(operate "$DR_API" rewind "$PROD_API" '"dry_run": true'); then
	operate "$DR_API" rewind "$PROD_API"
	exit
fi
printf '%s\n' "$plan" >&2
# A repair makes DR like PROD, so it must not follow a passing error, or a PROD that was restored.
case "$plan" in
*'oplog has moved past'*)
	echo 'The oplog no longer allows a rewind. Repairing instead.' >&2
	operate "$DR_API" repair "$PROD_API"
	;;
*) exit 1 ;;
esac

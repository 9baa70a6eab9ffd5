#!/bin/sh
# Sends the changes again that Kafka deleted before they were read. It is safe to run again.
set -eu
. "$(dirname "$0")/operate.sh"
: "${PROD_API:?set it to the URL of the PROD API}" "${DR_API:?set it to the URL of the DR API}"

if operate "$DR_API" rewind "$PROD_API" '"dry_run": true' >&2; then
	operate "$DR_API" rewind "$PROD_API"
else
	echo 'A rewind is not possible, for the reason above. Repairing instead.' >&2
	operate "$DR_API" repair "$PROD_API"
fi

#!/bin/sh
# Gets the source going again once the cause is cleared, and waits until DR is protected.
set -eu
. "$(dirname "$0")/operate.sh"
: "${PROD_API:?set it to the URL of the PROD API}" "${DR_API:?set it to the URL of the DR API}"

call prod GET /health || fail 'The PROD API or Kafka PROD is down. Start it first; if the site is lost, fail over.'
call prod GET /workers
revive prod "$SOURCE"

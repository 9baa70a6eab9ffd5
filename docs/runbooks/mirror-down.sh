#!/bin/sh
# Gets the mirror going again once the link or its worker is back, and waits until DR is protected.
set -eu
. "$(dirname "$0")/operate.sh"
: "${DR_API:?set it to the URL of the DR API}"

call dr GET /health || fail 'The DR API or Kafka DR is down. Start it first.'
call dr GET "/connectors/$MIRROR/progress"
revive dr "$MIRROR"

#!/bin/sh
# Gets the sink going again once the cause is cleared, and waits until DR is protected.
set -eu
. "$(dirname "$0")/operate.sh"
: "${DR_API:?set it to the URL of the DR API}"

case $(verdict) in
*'"state":"promoted"'*) fail 'This standby was promoted, so its sink must stay stopped.' ;;
esac
call dr GET /workers
revive dr "$SINK"

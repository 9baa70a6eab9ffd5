#!/bin/sh
# Compares DR with PROD, and fails if they differ. With the argument "repair", it makes them equal.
set -eu
. "$(dirname "$0")/operate.sh"
: "${PROD_API:?set it to the URL of the PROD API}" "${DR_API:?set it to the URL of the DR API}"

case "${1:-verify}" in
verify | repair) operate "$DR_API" "${1:-verify}" "$PROD_API" ;;
*)
	echo 'usage: dr-differs.sh [repair]' >&2
	exit 1
	;;
esac

#!/bin/sh
# upgrade.sh before FOLDER   checks that DR is protected, and saves both sites' versions and connectors
# upgrade.sh after dr|prod   waits for a site whose processes were restarted, and for DR to be protected
set -eu
. "$(dirname "$0")/operate.sh"
: "${PROD_API:?set it to the URL of the PROD API}" "${DR_API:?set it to the URL of the DR API}"

case "${1:-} ${2:-}" in
'before '?*)
	await_protected
	mkdir -p -- "$2"
	for site in dr prod; do
		call $site GET / >"$2/$site-version.json"
		call $site GET '/connectors?expand=info' >"$2/$site-connectors.json"
	done
	;;
'after dr' | 'after prod')
	await '"healthy"' call "$2" GET /health
	call "$2" GET /
	if [ "$2" = dr ]; then set -- dr "$MIRROR" "$SINK"; else set -- prod "$SOURCE"; fi
	site=$1
	shift
	for connector; do
		# A task can fail while the API and its worker are of different versions.
		call "$site" POST "/connectors/$connector/restart?includeTasks=true&onlyFailed=true" >/dev/null
		await '"tasks":[{"id":0,"state":"RUNNING"' call "$site" GET "/connectors/$connector/status"
	done
	await_protected
	;;
*) fail 'Run it as: upgrade.sh before FOLDER, upgrade.sh after dr, or upgrade.sh after prod' ;;
esac

# shellcheck shell=sh
# Shared by the recovery scripts. They need curl 7.76 or later, and take the APIs from PROD_API
# and DR_API. If the APIs have credentials, set API_TOKEN and start each API with --peer.

# post API PATH PEER [FIELDS] sends an order to API, which reaches the other site at PEER.
post() {
	case "$3" in
	*[\"\\[:space:]]*)
		echo 'A URL holds a quote, backslash or space: remove or percent-encode it.' >&2
		return 1
		;;
	esac
	# Standard input keeps the token out of the process list.
	printf '%s\n' "${API_TOKEN:+Authorization: Bearer $API_TOKEN}" |
		curl --silent --show-error --fail-with-body --header @- --header 'Content-Type: application/json' \
			--data-raw "{\"peer\": \"$3\"${4:+, $4}}" --url "${1%/}$2"
}

# operate API OPERATION PEER [FIELDS] waits for the end, prints the record, and fails unless it succeeded.
operate() {
	post "$1" "/$2?wait=true" "$3" "${4:-}"
}

# shellcheck shell=sh
# What the runbooks' scripts share. They need curl 7.76 or later.
#   PROD_API, DR_API                        the sites' APIs
#   LIFEBOAT_PROD_TOKEN, LIFEBOAT_DR_TOKEN  their secrets, if they have credentials; then start each with --peer
#   SOURCE, MIRROR, SINK                    the connectors' names
#   PATIENCE                                how many seconds to wait for DR to be protected
export SOURCE=${SOURCE:-source} MIRROR=${MIRROR:-mirror} SINK=${SINK:-sink} PATIENCE=${PATIENCE:-600}

fail() {
	printf '%s\n' "$*" >&2
	exit 1
}

case "$SOURCE$MIRROR$SINK" in
*[!A-Za-z0-9._%-]*) fail 'Percent-encode the names in SOURCE, MIRROR and SINK.' ;;
esac
case "$PATIENCE" in
*[!0-9]*) fail 'PATIENCE must be a number of seconds.' ;;
esac

# send API PATH CURL_OPTION... takes the token on standard input, which keeps it out of the process list.
send() {
	url=${1%/}$2 token=${LIFEBOAT_DR_TOKEN:-}
	[ "$1" != "${PROD_API:-}" ] || token=${LIFEBOAT_PROD_TOKEN:-}
	shift 2
	printf '%s\n' "${token:+Authorization: Bearer $token}" |
		curl --silent --show-error --fail-with-body --header @- --header 'Content-Type: application/json' "$@" --url "$url"
}

# post API PATH PEER [FIELDS] sends an order to API, which reaches the other site at PEER.
post() {
	case "$3" in
	*[\"\\[:space:]]*)
		echo 'A URL holds a quote, backslash or space: remove or percent-encode it.' >&2
		return 1
		;;
	esac
	send "$1" "$2" --data-raw "{\"peer\": \"$3\"${4:+, $4}}"
}

# operate API OPERATION PEER [FIELDS] waits for the end, prints the record, and fails unless it succeeded.
operate() {
	post "$1" "/$2?wait=true" "$3" "${4:-}"
}

# call prod|dr METHOD PATH [JSON]
call() {
	if [ "$1" = prod ]; then api=$PROD_API; else api=$DR_API; fi
	send "$api" "$3" --max-time 60 --request "$2" ${4:+--data-raw "$4"}
}

# verdict prints the first part of DR's status: state, RPO, cause and the next command.
verdict() {
	report=$(call dr GET "/status?stream=$SINK") || {
		printf '%s\n' "$report"
		return 1
	}
	printf '%s}\n' "${report%%,\"at\":*}"
}

# await TEXT COMMAND... repeats the command until it prints the text.
await() {
	text=$1 deadline=$(($(date +%s) + PATIENCE))
	shift
	until reply=$("$@" 2>&1) && printf '%s' "$reply" | grep -qF -- "$text"; do
		[ "$(date +%s)" -lt "$deadline" ] || fail "After $PATIENCE s there is still no $text in: $reply"
		sleep 1
	done
}

await_protected() {
	await '"healthy":true' verdict
	printf 'DR is protected: %s\n' "$reply"
}

# revive prod|dr NAME resumes and restarts a connector, which is safe in any state, and waits for DR.
revive() {
	verdict
	call "$1" GET "/connectors/$2/status"
	call "$1" PUT "/connectors/$2/resume"
	call "$1" POST "/connectors/$2/restart?includeTasks=true" >/dev/null
	await '"tasks":[{"id":0,"state":"RUNNING"' call "$1" GET "/connectors/$2/status"
	await_protected
}

package sink

import (
	"fmt"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

const (
	repairRemedy = "run `lifeboat verify --repair`, which sends only what differs"
	rewindRemedy = "run `lifeboat rewind`, which sends the changes again from the sink's checkpoint; if PROD's oplog no longer reaches it, " + repairRemedy
)

func stop(code, message, remedy string) *connect.Error {
	return &connect.Error{Code: code, Msg: message, Remedy: remedy}
}

func diverged(ns mongodb.Namespace, how string, cause error) error {
	err := stop("sink.diverged", fmt.Sprintf("%q on DR is not what the stream expects: %s", ns, how),
		"stop whatever else writes to DR, then "+repairRemedy)
	err.Err = cause
	return err
}

func refused(ns mongodb.Namespace, what string, cause error) error {
	err := stop("sink.refused", fmt.Sprintf("DR refuses %s in %q", what, ns),
		"remove the cause, such as DR running an older MongoDB than PROD, and restart the sink's task; or run `lifeboat quarantine` on the namespace so that the rest flows")
	err.Err = cause
	return err
}

func collectionExists(ns mongodb.Namespace) error {
	return stop("sink.collection_exists", fmt.Sprintf("DR already holds %q, which lifeboat did not make", ns),
		fmt.Sprintf("drop or rename it on DR and restart the sink's task, or set %s=true to have it replaced", overwrite.Name()))
}

func tooNew(what string) error {
	return stop("sink.too_old", what+" comes from a newer lifeboat", "upgrade lifeboat at the DR site")
}

package source

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
	"github.com/lifeboat-dr/lifeboat/source/changes"
)

// CheckResumable returns the fault that a source would stop with if it went on
// from a position, as far as that can be told beforehand.
func CheckResumable(ctx context.Context, client *mongodb.Client, position schemas.Position) error {
	_, err := checkResumable(ctx, client, position)
	return err
}

// checkResumable refuses a position from another history than PROD's present
// one. The server does not: it resumes from any idle token, even after a restore.
func checkResumable(ctx context.Context, client *mongodb.Client, position schemas.Position) (mongodb.Identity, error) {
	origin, err := client.Identity(ctx)
	if err != nil {
		return origin, err
	}
	if position.Cluster != "" && origin.ID != "" && position.Cluster != origin.ID {
		return origin, &connect.Error{
			Code:   "source.other_cluster",
			Msg:    fmt.Sprintf("the stream comes from cluster %s, but connection.uri leads to %s", position.Cluster, origin.ID),
			Remedy: "correct connection.uri; or, if this cluster is the new PROD, " + repairRemedy,
		}
	}
	if !client.Sharded {
		if err := checkOplog(ctx, client, position); !mongodb.Refused(err) {
			return origin, err
		}
	}
	return origin, checkLastEvent(ctx, client, position.LastEvent)
}

func checkOplog(ctx context.Context, client *mongodb.Client, position schemas.Position) error {
	// Only a token's time and an event's are sure to be an entry's.
	tokenTime := changes.TokenTime(position.Token)
	needed, written := cmp.Or(tokenTime, position.Time), cmp.Or(tokenTime, position.LastEvent)
	entry, err := client.OplogFrom(ctx, written)
	if err != nil {
		return err
	}
	oldest, err := client.OplogFrom(ctx, 0)
	switch {
	case err == nil && oldest > needed:
		return historyLost(fmt.Errorf("the stream stopped at %s and the oplog starts at %s", needed.Wall().Format(time.RFC3339), oldest.Wall().Format(time.RFC3339)))
	case err == nil && oldest <= written && entry != written:
		return restored(fmt.Errorf("its oplog has no entry at cluster time %s", written))
	}
	return err
}

const repairRemedy = "run `lifeboat verify --repair`, which starts the stream again and sends only what differs"

func historyLost(cause error) error {
	return &connect.Error{
		Code: "source.history_lost", Msg: "PROD's oplog has moved past the source's resume token", Err: cause,
		Remedy: "enlarge the oplog, then " + repairRemedy,
	}
}

func restored(cause error) error {
	return &connect.Error{
		Code: "source.restored", Msg: "PROD lacks changes that the source has sent, as after a restore from a backup", Err: cause,
		Remedy: "DR may now be the better copy: fail over to it, or, to make it like PROD, " + repairRemedy,
	}
}

func unreadableOffset(cause error) error {
	return &connect.Error{
		Code: "source.offset_unreadable", Msg: "the stored offset cannot be read", Err: cause,
		Remedy: "run the release that wrote it; or " + repairRemedy,
	}
}

package source

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// offsetPartition is the source's one Connect partition. The topic is part of
// it, so that a source that is pointed at a new topic starts with a copy.
type offsetPartition struct {
	Topic string `json:"topic"`
}

// openingMark decides where a new run starts, and checks that it can.
func openingMark(ctx context.Context, task *connect.Task, client *mongodb.Client, writer *connect.Writer) (schemas.Mark, *scope, error) {
	patterns := mongodb.Patterns{Include: Include.Get(task.Config), Exclude: Exclude.Get(task.Config)}
	mark := schemas.Mark{Reader: schemas.Version, Start: schemas.StartResume, Patterns: patterns}
	found, err := writer.Offset(offsetPartition{Topic(task.Config)}, &mark.Position)
	if err != nil || mark.Position.Version > schemas.Version {
		return mark, nil, unreadableOffset(err)
	}
	if mark.Origin, err = client.Identity(ctx); err != nil {
		return mark, nil, err
	}
	state := state{Patterns: patterns}
	if found {
		if state, err = decodeState(mark.Position.State); err != nil {
			return mark, nil, unreadableOffset(err)
		}
		err = checkResumable(ctx, client, mark.Position, mark.Origin)
	} else {
		mark.Start, mark.Position.Time, err = firstPosition(ctx, task, client)
	}
	if err != nil {
		return mark, nil, err
	}
	if mark.Start == schemas.StartCopy {
		state.Sweep = &sweep{}
	}
	if !state.Patterns.Equal(patterns) {
		// The new filter may hide the event that the token names.
		mark.Position.Token = ""
		state.refilter(patterns)
	}
	mark.Parent = mark.Position.Place
	mark.Position.Place = schemas.Place{Run: newRunID(mark.Parent.Run)}
	mark.Position.Version, mark.Position.Cluster = schemas.Version, mark.Origin.ID
	return mark, newScope(state), nil
}

// newRunID is random in its low bits and ordered by its high ones, so that a
// sink can tell a repeat of an old run from a run whose opening was lost.
func newRunID(parent int64) int64 {
	const randomBits = 20
	return max(time.Now().UnixMilli(), parent>>randomBits+1)<<randomBits | rand.Int64N(1<<randomBits)
}

func firstPosition(ctx context.Context, task *connect.Task, client *mongodb.Client) (schemas.Start, mongodb.Time, error) {
	hello, err := client.Hello(ctx)
	if err != nil || startAt.Get(task.Config) == "" {
		return schemas.StartCopy, hello.Committed(), err
	}
	at, err := mongodb.ParseTime(startAt.Get(task.Config))
	if err == nil && at.Wall().After(hello.LocalTime) {
		err = &connect.Error{
			Code: "source.start_in_future", Msg: fmt.Sprintf("start.at is %s, which PROD has not reached", at),
			Remedy: "set start.at to the cluster time of the backup",
		}
	}
	return schemas.StartAdopt, at, err
}

// checkResumable refuses a position from another history than PROD's present
// one. The server does not: it resumes from any idle token, even after a restore.
func checkResumable(ctx context.Context, client *mongodb.Client, position schemas.Position, origin mongodb.Identity) error {
	if position.Cluster != "" && origin.ID != "" && position.Cluster != origin.ID {
		return &connect.Error{
			Code:   "source.other_cluster",
			Msg:    fmt.Sprintf("the stream comes from cluster %s, but connection.uri leads to %s", position.Cluster, origin.ID),
			Remedy: "correct connection.uri; or, if this cluster is the new PROD, " + repairRemedy,
		}
	}
	at := tokenTime(position.Token)
	if at == 0 || client.Sharded {
		return nil
	}
	entry, err := client.OplogFrom(ctx, at)
	if entry == at || mongodb.Refused(err) {
		return nil
	}
	if err != nil {
		return err
	}
	oldest, err := client.OplogFrom(ctx, 0)
	if err != nil {
		return err
	}
	if oldest > at {
		return historyLost(fmt.Errorf("the stream stopped at %s and the oplog starts at %s", at.Wall().Format(time.RFC3339), oldest.Wall().Format(time.RFC3339)))
	}
	return restored(fmt.Errorf("its oplog has no entry at cluster time %s", at))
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
		Code: "source.offset_unreadable", Msg: "the stored offset is damaged, or comes from a newer lifeboat", Err: cause,
		Remedy: "run the release that wrote it; or " + repairRemedy,
	}
}

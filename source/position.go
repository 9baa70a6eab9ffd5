package source

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// offsetPartition is the source's one Connect partition. The topic is part of
// it, so that a source that is pointed at a new topic starts with a copy.
type offsetPartition struct {
	Topic string `json:"topic"`
}

// opening is where a new run starts.
type opening struct {
	mark  schemas.Mark
	state state
}

// decideOpening starts from the stored offset, or from where a request says, and
// checks that PROD can go on from there.
func decideOpening(ctx context.Context, task *connect.Task, client *mongodb.Client, writer *connect.Writer, requests *inbox) (*opening, error) {
	o := &opening{mark: schemas.Mark{Reader: schemas.Version, Start: schemas.StartResume}}
	o.mark.Patterns, o.mark.Quarantined = Patterns(task.Config), Quarantined.Get(task.Config)
	found, err := writer.Offset(offsetPartition{Topic(task.Config)}, &o.mark.Position)
	if found && err == nil {
		o.state, err = decodeState(o.mark.Position)
	}
	lastRun := o.mark.Position.Run
	latest := &requests.latest.Load().Request
	request := latest.pending(o.state.Request, o.state.copying())
	switch {
	case !found && err == nil:
		// A request that is older than the stream is not for it.
		request, o.state.Request = nil, latest.ID
		err = o.startFirst(ctx, task, client)
	case request != nil && request.Restart:
		o.mark.Start, o.state = schemas.StartRepair, state{Patterns: o.mark.Patterns}
		err = o.startNow(ctx, client)
	case request != nil && request.Rewind != nil:
		o.mark.Start, o.mark.Position = schemas.StartRewind, *request.Rewind
		o.state, err = decodeState(o.mark.Position)
	case err != nil && !fault.Is(err):
		err = unreadableOffset(err)
	}
	if err == nil {
		o.mark.Origin, err = checkResumable(ctx, client, o.mark.Position)
	}
	if err != nil {
		return nil, err
	}
	o.plan(request, latest)
	o.mark.Parent = o.mark.Position.Place
	o.mark.Position.Place = schemas.Place{Run: newRunID(max(lastRun, o.mark.Parent.Run))}
	o.mark.Position.Version, o.mark.Position.Cluster = schemas.Version, o.mark.Origin.ID
	return o, nil
}

// plan brings the state in line with the filter and with a new request, if any.
func (o *opening) plan(request, latest *Request) {
	if !o.state.Patterns.Equal(o.mark.Patterns) {
		// The new filter may hide the event that the token names.
		o.mark.Position.Token = ""
		o.state.refilter(o.mark.Patterns)
	}
	if request != nil && (request.urgent() || !o.state.copying()) {
		o.state.takeUp(request)
	} else if o.state.Request != latest.ID {
		// What the sweep was asked for has been replaced.
		o.state.endRequestedWork()
	}
	o.state.request, o.mark.Request = latest, o.state.Request
}

// newRunID is random in its low bits and ordered by its high ones, so that a
// sink can tell a repeat of an old run from a run whose opening was lost.
func newRunID(parent int64) int64 {
	const randomBits = 20
	return max(time.Now().UnixMilli(), parent>>randomBits+1)<<randomBits | rand.Int64N(1<<randomBits)
}

func (o *opening) startNow(ctx context.Context, client *mongodb.Client) error {
	hello, err := client.Hello(ctx)
	o.mark.Position = schemas.Position{Time: hello.Committed()}
	return err
}

func (o *opening) startFirst(ctx context.Context, task *connect.Task, client *mongodb.Client) error {
	o.mark.Start, o.state.Patterns = schemas.StartAdopt, o.mark.Patterns
	if err := o.startNow(ctx, client); err != nil || StartAt.Get(task.Config) == "" {
		if !StartWithoutCopy.Get(task.Config) {
			o.mark.Start, o.state.Sweep = schemas.StartCopy, &sweep{}
		}
		return err
	}
	at, err := mongodb.ParseTime(StartAt.Get(task.Config))
	if err == nil && at > o.mark.Position.Time && at.Wall().After(time.Now()) {
		err = &connect.Error{
			Code: "source.start_in_future", Msg: fmt.Sprintf("%s is %s, which PROD has not reached", StartAt.Name(), at),
			Remedy: "set it to the cluster time of the backup",
		}
	}
	o.mark.Position.Time = at
	return err
}

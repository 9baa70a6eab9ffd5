package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/schemas"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/source"
)

func (r *run) planVerify(ctx context.Context) error {
	check, err := r.order.parse()
	if err == nil {
		err = r.openLegs(ctx)
	}
	if err != nil {
		return err
	}
	for _, l := range r.legs {
		if l.at.Promoted != nil {
			return refuse(control.Conflict, "%s is promoted, and follows no stream to verify by; compare directly with --prod-mongo and --dr-mongo", l.sink.Name)
		}
		chain, err := r.chain(ctx, l)
		if err != nil {
			return err
		}
		if err := halted(chain); err != nil {
			return refuse(control.Conflict, "%v", err)
		}
		r.noteDelay(l)
		r.step("Compare "+l.sink.Name+" with PROD by "+string(check.Method), func(ctx context.Context) error {
			_, err := r.verify(ctx, l, check, nil)
			return err
		})
	}
	return nil
}

func (r *run) noteDelay(l *leg) {
	if delay := sink.Delay.Get(l.sink.Config); delay > 0 {
		r.warn("%s is a delayed standby, so each request reaches it only after %s", l.sink.Name, delay)
	}
}

// errMissed says that the sink has passed a request without the result that was waited for.
var errMissed = errors.New("the standby missed the request, or another one replaced it")

// verify has the stream carry one verification, and notes its verdict.
func (r *run) verify(ctx context.Context, l *leg, check source.Verify, tend func([]Part) error) (Verdict, error) {
	const attempts = 5
	err := errMissed
	// A sink that is still looking for its place misses the start of one.
	for attempt := 0; errors.Is(err, errMissed) && attempt < attempts; attempt++ {
		err = r.ask(ctx, l, source.Request{Verify: &check}, tend, func(id string) bool { return l.at.Verified != nil && l.at.Verified.ID == id })
	}
	if err != nil {
		return Verdict{}, err
	}
	verdict, err := l.verdict(ctx)
	r.update(func(op *Operation) {
		op.Verdicts = append(slices.DeleteFunc(op.Verdicts, func(v Verdict) bool { return v.Sink == verdict.Sink }), verdict)
	})
	return verdict, err
}

// ask sends the source a request, and waits until the standby has its result. With
// no `done`, that is when it has passed all that the request made the source send.
func (r *run) ask(ctx context.Context, l *leg, request source.Request, tend func([]Part) error, done func(id string) bool) error {
	r.requests++
	request.ID = fmt.Sprint(r.id, "-", r.requests)
	if _, err := RequestCall.to(ctx, r.peer, relayOf(l.topic, request)); err != nil {
		return err
	}
	return r.watch(ctx, l, tend, func(source Part) (bool, error) {
		mark := &l.at.Mark
		switch passed := mark.Request == request.ID && (request.Repair == nil && request.Verify == nil || mark.Copy == nil && mark.Verify == nil); {
		case done == nil && passed, done != nil && done(request.ID):
			return true, nil
		case passed, source.Asked != "" && source.Asked != request.ID && mark.Request == source.Asked:
			return false, errMissed
		}
		return false, nil
	})
}

// watch reads the checkpoint until `reached` holds. It ends if a connector has
// stopped, unless tend deals with that. It rides out a minute without PROD's API or MongoDB.
func (r *run) watch(ctx context.Context, l *leg, tend func([]Part) error, reached func(source Part) (bool, error)) error {
	if tend == nil {
		tend = halted
	}
	chain, looked, heard := []Part{{}}, time.Now(), time.Now()
	return poll(ctx, func() (bool, error) {
		err := l.read(ctx)
		if err == nil && l.at.Promoted != nil {
			return false, errors.New("the standby was promoted meanwhile")
		}
		if err == nil {
			if done, err := reached(chain[0]); done || err != nil || time.Since(looked) < 250*time.Millisecond {
				return done, err
			}
			chain, err = r.chain(ctx, l)
		}
		if looked = time.Now(); err != nil && time.Since(heard) < time.Minute {
			r.progress("%v", err)
			return false, nil
		}
		if heard = looked; err != nil {
			return false, err
		}
		r.progress("%s", describeWait(&l.at, chain))
		return false, tend(chain)
	})
}

func describeWait(at *sink.Checkpoint, chain []Part) string {
	share := func(verb string, p *schemas.CopyProgress) string {
		return fmt.Sprintf("%s %d of %d collections, %s of about %s", verb, p.Collections, p.TotalCollections, units.Bytes(p.Bytes), units.Bytes(p.TotalBytes))
	}
	switch stuck := trouble(chain); {
	case stuck != "":
		return stuck
	case at.Mark.Copy != nil:
		return share("copied", at.Mark.Copy)
	case at.Mark.Verify != nil && at.Verifying != nil:
		return fmt.Sprintf("%s, %d differences so far", share("compared", at.Mark.Verify), at.Verifying.Differences)
	}
	return "waiting for the stream; the standby's last change is from " + at.Time.Wall().Format(time.RFC3339)
}

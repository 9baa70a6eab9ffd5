package recovery

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/digest"
	"github.com/lifeboat-dr/lifeboat/source"
)

// placeLost are the faults of a source that cannot go on from its offset.
var placeLost = []string{"source.history_lost", "source.restored", "source.other_cluster", "source.offset_unreadable"}

func (p Part) failedWith(codes ...string) bool {
	return p.failed() && slices.ContainsFunc(codes, func(code string) bool { return strings.HasPrefix(p.Trace, code) })
}

// vetChain objects to what an operator has turned off, and says what will be restarted.
func (r *run) vetChain(ctx context.Context, l *leg) ([]Part, error) {
	if l.at.Promoted != nil {
		r.object("%s is promoted; `lifeboat failback` makes the old PROD its standby, and `lifeboat reinstate` discards its writes", l.sink.Name)
		return nil, nil
	}
	chain, err := r.chain(ctx, l)
	if err != nil {
		return nil, err
	}
	for _, part := range chain {
		switch {
		case part.Target != control.Started:
			r.object("%s is %s; resume it first", part.Name, part.Target)
		case part.failed():
			code, _, _ := strings.Cut(part.Trace, ":")
			r.warn("%s has stopped with %s, and is started again past that", part.Name, code)
		}
	}
	r.noteDelay(l)
	return chain, nil
}

func (r *run) planRepair(ctx context.Context) error {
	check, err := r.order.parse()
	if err == nil && (check.Method != digest.Checksum || len(check.Namespaces.Include) > 0) {
		err = refuse(control.Invalid, "a repair ends with the checksum of everything, so it takes no other method and no namespaces")
	}
	if err == nil {
		err = r.openLegs(ctx)
	}
	if err != nil {
		return err
	}
	for _, l := range r.legs {
		chain, err := r.vetChain(ctx, l)
		if err != nil {
			return err
		}
		if len(chain) > 0 && chain[0].failedWith("source.restored", "source.other_cluster") {
			r.warn("PROD is not in the state that the standby followed, so the repair discards what only %s has; a failover would keep it", l.sink.Name)
		}
		if r.order.Adopt {
			r.warn("%s takes over every collection that the stream covers, and drops those that PROD lacks", l.sink.Name)
		}
		r.step("Compare "+l.sink.Name+" with PROD, and send what differs until nothing does", func(ctx context.Context) error {
			return r.repair(ctx, l)
		})
	}
	return nil
}

// repair gets a leg's stream going, and mends the standby until a full verification finds nothing to mend.
func (r *run) repair(ctx context.Context, l *leg) error {
	// stubborn is how many rounds may fail to lessen the differences.
	const stubborn = 4
	t := &tender{run: r, leg: l}
	if err := t.revive(ctx); err != nil {
		return err
	}
	full := source.Verify{Method: digest.Checksum, BytesPerSecond: r.order.BytesPerSecond}
	for round, setbacks, fewest := 0, 0, int64(0); ; round++ {
		verdict, err := r.verify(ctx, l, full, t.tend(ctx))
		if err != nil {
			return err
		}
		found := l.at.Verified
		if found.Mendable == 0 {
			return nil
		}
		if round == 0 {
			r.update(func(op *Operation) { op.Repaired = append(op.Repaired, verdict) })
		}
		if round == 0 || verdict.Total < fewest {
			fewest = verdict.Total
		} else if setbacks++; setbacks == stubborn {
			return fmt.Errorf("%d differences remain after %d rounds; stop whatever else writes to the standby, or quarantine what it cannot hold, and repair again", verdict.Total, round)
		}
		mends, err := l.Mends(ctx, found.ID)
		if err == nil {
			err = l.BeginRepair(ctx, false)
		}
		if err == nil && len(mends) > 0 {
			err = r.ask(ctx, l, source.Request{Repair: mends}, t.tend(ctx), nil)
		}
		if err != nil && !errors.Is(err, errMissed) {
			return err
		}
	}
}

// tender restarts a leg's connectors past the faults that a repair or a rewind cures.
type tender struct {
	*run
	leg *leg
	// rewinding says that the sink must stay exact.
	rewinding bool
	restarts  int
	notBefore time.Time
}

// revive starts a source that has lost its place, from the present.
func (t *tender) revive(ctx context.Context) error {
	chain, err := t.chain(ctx, t.leg)
	if err != nil {
		return err
	}
	if t.order.Adopt || halted(chain) != nil {
		if err := t.leg.BeginRepair(ctx, t.order.Adopt); err != nil {
			return err
		}
	}
	if !chain[0].failedWith(placeLost...) {
		return nil
	}
	return t.ask(ctx, t.leg, source.Request{Restart: true}, t.tend(ctx), nil)
}

var incidents = regexp.MustCompile(`\bloss-[0-9a-f]+\b`)

// breaks are the sink's faults that a rewind cures.
var breaks = []string{"sink.gap", "sink.fork", "sink.retention_passed", "sink.foreign_record", "sink.unknown_schema", "sink.incompatible_schema"}

func (t *tender) tend(ctx context.Context) func([]Part) error {
	return func(chain []Part) error {
		for _, part := range chain {
			var err error
			switch ids := incidents.FindAllString(part.Trace, -1); {
			case !part.failed() || part.Role == connect.RoleSource:
				err = halted([]Part{part})
			case part.Role == connect.RoleMirror && ids != nil:
				_, err = t.site.Plane.Patch(ctx, part.Name, config.Values{"accept.loss": strings.Join(ids, ",")}, nil)
			default:
				err = t.restart(ctx, part)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

// restart tries a task again. A sink fails anew until the mirror has brought the rewind.
func (t *tender) restart(ctx context.Context, part Part) error {
	attempts := 2
	if t.rewinding && part.failedWith(breaks...) {
		attempts = 25
	}
	switch {
	case time.Now().Before(t.notBefore):
		return nil
	case t.restarts >= attempts:
		return halted([]Part{part})
	case !t.rewinding:
		if err := t.leg.BeginRepair(ctx, false); err != nil {
			return err
		}
	}
	t.restarts++
	t.notBefore = time.Now().Add(time.Duration(t.restarts*t.restarts) * 200 * time.Millisecond)
	_, err := t.site.Plane.Restart(ctx, part.Name, true)
	return err
}

func (r *run) planRewind(ctx context.Context) error {
	if err := r.openLegs(ctx); err != nil {
		return err
	}
	for _, l := range r.legs {
		if _, err := r.vetChain(ctx, l); err != nil {
			return err
		}
		if l.at.Run == 0 || l.at.Torn || l.at.Intent != 0 {
			r.object("%s is not at a point that the source can go on from; run `lifeboat verify --repair`", l.sink.Name)
			continue
		}
		from := l.at.Mark.Position
		obstacle, err := ResumableCall.to(ctx, r.peer, relayOf(l.topic, source.Request{ID: r.id, Rewind: &from}))
		if err != nil {
			return err
		}
		if obstacle != "" {
			r.object("%s cannot be rewound: %s; run `lifeboat verify --repair`, which sends only what differs", l.topic, obstacle)
		}
		r.step(fmt.Sprintf("Send %s the changes after %s again, from PROD's oplog", l.sink.Name, from.Time.Wall().Format(time.RFC3339)),
			func(ctx context.Context) error {
				t := &tender{run: r, leg: l, rewinding: true}
				return r.ask(ctx, l, source.Request{Rewind: &from}, t.tend(ctx), nil)
			})
	}
	return nil
}

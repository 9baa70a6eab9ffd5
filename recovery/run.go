package recovery

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// errRefused ends a run on its objections, and errDiffers on its verdicts.
var (
	errRefused = errors.New("refused")
	errDiffers = errors.New("differs")
)

// run is an operation in progress. Planning reads and changes nothing; it lists
// steps, each of which is safe to repeat.
type run struct {
	id    string
	order Order
	// site is nil for a failover that has only MongoDB.
	site    *Site
	peer    peer
	streams []Stream
	legs    []*leg
	log     *slog.Logger
	// clients are by URI. Each gets the record.
	clients map[string]*mongodb.Client
	// requests counts those sent to sources.
	requests int
	steps    []func(context.Context) error
	// displaced are the operations that a failover cancels.
	displaced []*run
	// undo, if set, follows a step that fails.
	undo   func(context.Context) error
	cancel context.CancelFunc
	done   chan struct{}

	mu sync.Mutex
	op Operation
}

func newRun(kind Kind, order Order, caller string) *run {
	now := time.Now().UTC()
	id := now.Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
	if by := strings.Join(strings.Fields(order.By), " "); by != "" {
		caller = fmt.Sprintf("%s (%.200s)", caller, by)
	}
	return &run{
		id: id, order: order, clients: map[string]*mongodb.Client{}, done: make(chan struct{}),
		op: Operation{ID: id, Version: recordVersion, Kind: kind, By: caller, DryRun: order.DryRun, State: Running, Started: now, Steps: []Step{}},
	}
}

func (r *run) update(change func(*Operation)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.op)
}

func (r *run) snapshot() Operation {
	if r == nil {
		return Operation{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	op := r.op
	op.Steps, op.Verdicts = slices.Clone(op.Steps), slices.Clone(op.Verdicts)
	return op
}

func (r *run) step(title string, do func(context.Context) error) {
	r.op.Steps, r.steps = append(r.op.Steps, Step{Title: title}), append(r.steps, do)
}

func (r *run) warn(format string, args ...any) {
	text := config.Redact(fmt.Sprintf(format, args...))
	r.update(func(op *Operation) {
		if !slices.Contains(op.Warnings, text) {
			op.Warnings = append(op.Warnings, text)
		}
	})
}

func (r *run) object(format string, args ...any) {
	r.update(func(op *Operation) {
		op.Objections = append(op.Objections, config.Redact(fmt.Sprintf(format, args...)))
	})
}

func (r *run) progress(format string, args ...any) {
	r.update(func(op *Operation) { op.Progress = config.Redact(fmt.Sprintf(format, args...)) })
}

// barred says whether objections stand. Only a failover can be forced.
func (r *run) barred() bool {
	op := r.snapshot()
	return len(op.Objections) > 0 && !op.Forced
}

func (r *run) ended() bool { return r.snapshot().State != Running }

func (r *run) covers(topic string) bool {
	return slices.ContainsFunc(r.streams, func(s Stream) bool { return family(s.Topic) == family(topic) })
}

func (r *run) repeatedBy(other *run) bool {
	a, b := r.order, other.order
	a.By, a.Peer, a.PeerToken, a.Receipt = b.By, b.Peer, b.PeerToken, b.Receipt
	return r.snapshot().Kind == other.op.Kind && reflect.DeepEqual(a, b)
}

func (r *run) rehearse() Operation {
	defer r.close()
	if r.barred() {
		return r.concluded(errRefused)
	}
	return r.concluded(nil)
}

func (r *run) execute(ctx context.Context) {
	defer close(r.done)
	defer r.close()
	r.log.Info("operation starts", "id", r.id, "kind", r.op.Kind, "by", r.op.By)
	err := r.takeSteps(ctx)
	if err != nil && ctx.Err() != nil {
		err = errors.Join(context.Canceled, err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	if err != nil && r.undo != nil {
		if failure := r.undo(ctx); failure != nil {
			r.warn("%v", failure)
		}
	}
	// Whoever sees the end may rely on the record, and start the next operation.
	op := r.concluded(err)
	if err := r.store(ctx, op); err != nil {
		op.Warnings = append(op.Warnings, config.Redact("the record was not stored: "+err.Error()))
	}
	r.update(func(shown *Operation) { *shown = op })
	r.log.Info("operation ends", "id", r.id, "state", op.State, "error", op.Error)
}

func (r *run) takeSteps(ctx context.Context) error {
	if r.barred() {
		return errRefused
	}
	for i, do := range r.steps {
		// A failback cannot store its record until it has lifted the write block.
		if err := r.save(ctx); err != nil && !mongodb.HasCode(err, codeWritesBlocked) {
			return fmt.Errorf("store the record: %w", err)
		}
		if err := do(ctx); err != nil {
			return err
		}
		r.update(func(op *Operation) { op.Steps[i].Done, op.Progress = time.Now().UTC(), "" })
	}
	if slices.ContainsFunc(r.snapshot().Verdicts, func(v Verdict) bool { return !v.Equal }) {
		return errDiffers
	}
	return nil
}

// concluded is the record of a run that ends with an error, or with none.
func (r *run) concluded(err error) Operation {
	op := r.snapshot()
	op.Ended, op.Progress = time.Now().UTC(), ""
	switch {
	case err == nil:
		op.State = Succeeded
	case errors.Is(err, errRefused):
		op.State = Refused
	case errors.Is(err, errDiffers):
		op.State = Differs
	case errors.Is(err, context.Canceled):
		op.State, op.Error = Interrupted, interruption
	default:
		op.State, op.Error = Failed, config.Redact(err.Error())
	}
	return op
}

func (r *run) connect(ctx context.Context, at address) (client *mongodb.Client, err error) {
	if client = r.clients[at.uri]; client == nil {
		if client, err = at.connect(ctx); err == nil {
			r.clients[at.uri] = client
		}
	}
	return client, err
}

func (r *run) close() {
	for _, client := range r.clients {
		client.Close()
	}
}

// poll calls check until it is done or fails: often at first, then twice a second.
func poll(ctx context.Context, check func() (done bool, err error)) error {
	for began := time.Now(); ; {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(10*time.Millisecond+time.Since(began)/50, 500*time.Millisecond)):
		}
	}
}

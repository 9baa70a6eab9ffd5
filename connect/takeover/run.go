package takeover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/lifeboat-dr/lifeboat/connect"
)

// settle is how long a stopped connector's offsets must stand still. Its status may run ahead of its last commit.
const settle = time.Second

// Run makes the planned moves one at a time, and ends at the first that fails.
// A connector is left stopped in Kafka Connect, so that it can be given back.
func (o Order) Run(ctx context.Context, moves []Move, say func(line string)) {
	for i := range moves {
		m := &moves[i]
		if m.Outcome != Planned {
			continue
		}
		if err := o.move(ctx, m, say); err != nil {
			m.Outcome, m.Problems = Failed, []string{err.Error()}
			return
		}
		m.Outcome = Moved
	}
}

func (o Order) move(ctx context.Context, m *Move, say func(string)) error {
	err := o.To.Install(ctx, m.Name, m.values, m.State, func() ([]connect.StoredOffset, error) {
		say("stopping " + m.Name + " in Kafka Connect")
		offsets, err := o.From.stop(ctx, m.Name)
		m.Offsets = len(offsets)
		return offsets, err
	})
	if err != nil {
		return fmt.Errorf("%w. It may now run nowhere: run this command again, or delete it here and resume it in Kafka Connect", err)
	}
	if m.State != Running {
		return nil
	}
	say("waiting for " + m.Name + " to run here")
	if err := o.To.awaitTasks(ctx, m.Name); err != nil {
		say("giving " + m.Name + " back to Kafka Connect")
		if stuck := o.giveBack(ctx, m.Name); stuck != nil {
			return fmt.Errorf("it has moved, with its offsets, but %w. It could not be given back: %w", err, stuck)
		}
		return fmt.Errorf("it runs in Kafka Connect again, because here %w", err)
	}
	return nil
}

func (o Order) giveBack(ctx context.Context, name string) error {
	if _, err := o.To.stop(ctx, name); err != nil {
		return err
	}
	if err := o.To.Delete(ctx, name); err != nil {
		return err
	}
	return o.From.call(ctx, http.MethodPut, pathOf(name, "/resume"), nil, nil)
}

// stop gives a connector's offsets once its tasks have ended.
func (a API) stop(ctx context.Context, name string) (offsets []connect.StoredOffset, err error) {
	if err := a.call(ctx, http.MethodPut, pathOf(name, "/stop"), nil, nil); err != nil {
		return nil, err
	}
	var before map[string]string
	var since time.Time
	err = await(ctx, func(ctx context.Context) (err error) {
		var now status
		if err := a.Call(ctx, http.MethodGet, pathOf(name, "/status"), nil, &now); err != nil {
			return err
		}
		if now.Connector.State != Stopped || len(now.Tasks) > 0 {
			return fmt.Errorf("it is %s with %d tasks at %s", now.Connector.State, len(now.Tasks), a.URL)
		}
		if offsets, err = a.Offsets(ctx, name); err != nil {
			return err
		}
		if after := byPartition(offsets); before == nil || !maps.Equal(before, after) {
			before, since = after, time.Now()
		}
		if time.Since(since) < settle {
			return errors.New("its offsets still move at " + a.URL)
		}
		return nil
	})
	return offsets, err
}

func (a API) awaitTasks(ctx context.Context, name string) error {
	return await(ctx, func(ctx context.Context) error {
		var now status
		if err := a.Call(ctx, http.MethodGet, pathOf(name, "/status"), nil, &now); err != nil {
			return err
		}
		for _, task := range now.Tasks {
			if task.State == failed {
				return backoff.Permanent(errors.New("a task has failed: " + task.Trace))
			}
			if task.State != Running || task.Trace != "" {
				return fmt.Errorf("a task is %s: %s", task.State, task.Trace)
			}
		}
		return nil
	})
}

package worker

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/provider"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
)

// secretsInterval is how often a running task's placeholders are filled in again.
const secretsInterval = 2 * time.Second

var errSecretsChanged = errors.New("the value of a placeholder has changed")

// resolve gives the task its configuration, and cancels it when that would be another.
func (r *runner) resolve(ctx context.Context, cancel context.CancelCauseFunc) error {
	resolved, err := r.providers.Resolve(r.order.Config)
	if err != nil {
		return err
	}
	r.resolved.Store(&resolved)
	r.task.Config = resolved.Values
	if !maps.Equal(resolved.Values, r.order.Config) {
		go func() {
			for wait.Sleep(ctx, secretsInterval); ctx.Err() == nil; wait.Sleep(ctx, secretsInterval) {
				if now, err := r.providers.Resolve(r.order.Config); err == nil && !maps.Equal(now.Values, resolved.Values) {
					cancel(errSecretsChanged)
				}
			}
		}()
	}
	return nil
}

// secrets returns what was last filled in.
func (r *runner) secrets() provider.Resolved {
	if resolved := r.resolved.Load(); resolved != nil {
		return *resolved
	}
	return provider.Resolved{Values: r.order.Config}
}

// withhold drops the wording of a review, which may quote any part of a filled-in value.
func (r *runner) withhold(review config.Review) config.Review {
	for i, finding := range review.Errors {
		if config.Placeholder.MatchString(r.order.Config[finding.Key]) {
			review.Errors[i].Text = "is not valid once its placeholders are filled in"
		}
	}
	return review
}

// discreet is a log handler that hides what was filled in.
type discreet struct {
	slog.Handler
	runner *runner
}

func (d discreet) Handle(ctx context.Context, record slog.Record) error {
	hidden := slog.NewRecord(record.Time, record.Level, d.runner.secrets().Hide(record.Message), record.PC)
	for attr := range record.Attrs {
		hidden.AddAttrs(d.hide(attr))
	}
	return d.Handler.Handle(ctx, hidden)
}

func (d discreet) hide(attr slog.Attr) slog.Attr {
	text := attr.Value.Resolve().String()
	if hidden := d.runner.secrets().Hide(text); hidden != text {
		return slog.String(attr.Key, hidden)
	}
	return attr
}

func (d discreet) WithAttrs(attrs []slog.Attr) slog.Handler {
	attrs = slices.Clone(attrs)
	for i, attr := range attrs {
		attrs[i] = d.hide(attr)
	}
	return discreet{d.Handler.WithAttrs(attrs), d.runner}
}

func (d discreet) WithGroup(name string) slog.Handler {
	return discreet{d.Handler.WithGroup(name), d.runner}
}

package records

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/convert"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
)

var (
	tolerance = plugin.Choice("errors.tolerance", "none", "all").Default("none").
			Doc("With `none`, a record that cannot be converted, transformed or taken fails the task. With `all` it is skipped.")
	retryTimeout = config.Millis("errors.retry.timeout").Default(0).Min(-1).
			Doc("How long to retry a converter whose registry is away before the task starts over; -1 is for ever. An outage never skips a record.")
	retryMaxDelay = config.Millis("errors.retry.delay.max.ms").Default(time.Minute).Min(1).Doc("The longest wait between those retries.")
	logErrors     = config.Bool("errors.log.enable").Default(false).Doc("Log each skipped record with its cause.")
	logMessages   = config.Bool("errors.log.include.messages").Default(false).Doc("Add the record's topic and place to that line.")
)

// progress is served at /connectors/{name}/progress. It counts from the task's start.
type progress struct {
	Records int64 `json:"records"`
	Skipped int64 `json:"skipped"`
}

// attempt runs one record through try. It gives the record's own failure, or
// else an error that says nothing about the record and so must not skip it.
func (p *pipeline) attempt(ctx context.Context, try func() *stageError) (failure *stageError, err error) {
	outage := func() bool {
		failure = try()
		return failure != nil && errors.As(failure.err, new(convert.RetriableError))
	}
	if !outage() {
		return failure, nil
	}
	limit := retryTimeout.Get(p.task.Config)
	if _, refused := errors.AsType[*connect.Error](failure); refused || limit == 0 {
		return nil, failure
	}
	p.task.Stalled(failure)
	delays := backoff.NewExponentialBackOff()
	delays.MaxInterval = retryMaxDelay.Get(p.task.Config)
	delays.InitialInterval = min(delays.InitialInterval, delays.MaxInterval)
	last, err := backoff.Retry(ctx, func() (*stageError, error) {
		if outage() {
			return nil, failure
		}
		return failure, nil
	}, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(max(limit, 0)))
	return last, backoff.LastError(err)
}

// tolerate returns nil if the record described by where may be skipped.
func (p *pipeline) tolerate(failure *stageError, where string) error {
	values := p.task.Config
	if !strings.EqualFold(tolerance.Get(values), "all") {
		return &connect.Error{
			Code: "connect.bad_record", Msg: "cannot handle " + where, Err: failure,
			Remedy: "correct the converters or transforms, or set errors.tolerance to all to skip such records",
		}
	}
	if logErrors.Get(values) {
		log := p.task.Log
		if logMessages.Get(values) {
			log = log.With("record", where)
		}
		log.Error("skipped a record", "stage", failure.stage, "class", failure.class, "error", failure.err)
	}
	return nil
}

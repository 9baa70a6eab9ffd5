package records

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/convert"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
	"github.com/lifeboat-dr/lifeboat/connect/transform"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// stageError is the failure of one record, at a stage that Kafka Connect has a name for.
type stageError struct {
	stage, class string
	err          error
}

func (e *stageError) Error() string { return fmt.Sprintf("%s (%s): %v", e.stage, e.class, e.err) }
func (e *stageError) Unwrap() error { return e.err }

// side is the converter of keys, values or headers.
type side struct {
	convert.Converter
	stage, class string
	place        convert.Place
}

func (s side) encode(ctx context.Context, topic string, typed data.Typed) ([]byte, *stageError) {
	s.place.Topic = topic
	raw, err := s.Encode(ctx, s.place, typed)
	return raw, s.failed(err)
}

func (s side) decode(ctx context.Context, topic string, raw []byte) (data.Typed, *stageError) {
	s.place.Topic = topic
	typed, err := s.Decode(ctx, s.place, raw)
	return typed, s.failed(err)
}

func (s side) failed(err error) *stageError {
	if err == nil {
		return nil
	}
	return &stageError{s.stage, s.class, err}
}

// pipeline lies between a task's records and Kafka's.
type pipeline struct {
	key, value, header side
	steps              []transform.Step
	task               *connect.Task
}

func newPipeline(values config.Values) (p *pipeline, err error) {
	build := func(set plugin.Set[convert.Converter], key config.Key[string], stage string) side {
		converter, bad := set.Build(key.Get(values), plugin.Under(values, key.Name()+"."))
		if bad != nil && err == nil {
			err = fmt.Errorf("%s: %w", key.Name(), bad)
		}
		return side{Converter: converter, stage: stage, class: key.Get(values)}
	}
	p = &pipeline{
		key:    build(convert.Converters, keyConverter, "KEY_CONVERTER"),
		value:  build(convert.Converters, valueConverter, "VALUE_CONVERTER"),
		header: build(convert.HeaderConverters, headerConverter, "HEADER_CONVERTER"),
	}
	if err == nil {
		p.steps, err = transform.Chain(values)
	}
	return p, err
}

// inherit adds the worker's converter, with its options, wherever the connector names no class.
func inherit(own, worker config.Values) config.Values {
	values := maps.Clone(own)
	for name, value := range worker {
		side, _, _ := strings.Cut(name, ".")
		if strings.TrimSpace(own[side+".converter"]) == "" && strings.TrimSpace(own[name]) == "" {
			values[name] = value
		}
	}
	return values
}

func pipelineFor(task *connect.Task) (*pipeline, error) {
	p, err := newPipeline(inherit(task.Config, task.Site.Converters))
	if err != nil {
		return nil, &connect.Error{Code: "connect.config", Msg: "the configuration is not valid", Err: err, Remedy: "correct it, or the converters in the worker's properties"}
	}
	p.task = task
	p.key.place = convert.Place{IsKey: true, Registry: task.Site.Registry}
	p.value.place = convert.Place{Registry: task.Site.Registry}
	return p, nil
}

func (p *pipeline) transform(record *data.Record) (keep bool, failure *stageError) {
	for _, step := range p.steps {
		if keep, err := step.Apply(record); err != nil {
			return false, &stageError{"TRANSFORMATION", step.Class, err}
		} else if !keep {
			return false, nil
		}
	}
	return true, nil
}

func (p *pipeline) encode(ctx context.Context, record data.Record) (kafka.Record, *stageError) {
	key, failure := p.key.encode(ctx, record.Topic, record.Key)
	value, next := p.value.encode(ctx, record.Topic, record.Value)
	failure = cmp.Or(failure, next)
	out := kafka.Record{Key: key, Value: value, Time: record.Time}
	for _, header := range record.Headers {
		raw, next := p.header.encode(ctx, record.Topic, header.Typed)
		out.Headers, failure = append(out.Headers, kafka.Header{Key: []byte(header.Name), Value: raw}), cmp.Or(failure, next)
	}
	return out, failure
}

func (p *pipeline) decode(ctx context.Context, at data.Origin, raw kafka.Record) (data.Record, *stageError) {
	key, failure := p.key.decode(ctx, at.Topic, raw.Key)
	value, next := p.value.decode(ctx, at.Topic, raw.Value)
	failure = cmp.Or(failure, next)
	out := data.Record{Topic: at.Topic, Partition: new(at.Partition), Key: key, Value: value, Time: raw.Time, Origin: &at}
	for _, header := range raw.Headers {
		typed, next := p.header.decode(ctx, at.Topic, header.Value)
		out.Headers, failure = append(out.Headers, data.Header{Name: string(header.Key), Typed: typed}), cmp.Or(failure, next)
	}
	return out, failure
}

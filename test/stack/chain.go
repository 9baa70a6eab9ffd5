package stack

import (
	"context"

	"github.com/lifeboat-dr/lifeboat/test/compare"
)

// Chain is the three connectors that carry one stream from PROD to DR.
type Chain struct {
	Source, Mirror, Sink *Connector
	Topic                string
}

// Chain describes connectors for the whole deployment, with suffix added to
// their names. Change their Config as needed, then call Create.
func (s *Stack) Chain(suffix string) Chain {
	topic := "mongo.source" + suffix + ".changes"
	return Chain{
		Topic: topic,
		Source: &Connector{s.Prod.API, "source" + suffix, map[string]string{
			"connector.class": "lifeboat.SourceConnector",
			"connection.uri":  s.Prod.Mongo.URI,
		}},
		Mirror: &Connector{s.DR.API, "mirror" + suffix, map[string]string{
			"connector.class":                  "lifeboat.MirrorConnector",
			"source.cluster.bootstrap.servers": s.Prod.Kafka.Bootstrap,
			"topics":                           topic,
		}},
		Sink: &Connector{s.DR.API, "sink" + suffix, map[string]string{
			"connector.class": "lifeboat.SinkConnector",
			"connection.uri":  s.DR.Mongo.URI,
			"topics":          topic,
		}},
	}
}

// Connectors lists them from PROD to DR.
func (c Chain) Connectors() []*Connector { return []*Connector{c.Source, c.Mirror, c.Sink} }

func (c Chain) each(ctx context.Context, do func(*Connector, context.Context) error) error {
	for _, connector := range c.Connectors() {
		if err := do(connector, ctx); err != nil {
			return err
		}
	}
	return nil
}

// Create creates the connectors, and does not wait for them.
func (c Chain) Create(ctx context.Context) error { return c.each(ctx, (*Connector).Put) }

// Delete removes the connectors.
func (c Chain) Delete(ctx context.Context) error { return c.each(ctx, (*Connector).Delete) }

// AwaitRunning waits until all run with no error shown.
func (c Chain) AwaitRunning(ctx context.Context) error {
	return c.each(ctx, func(connector *Connector, ctx context.Context) error {
		_, err := connector.Await(ctx, Running)
		return err
	})
}

// Failure returns an error that wraps ErrHopeless if a task has failed. An API that is away tells of none.
func (c Chain) Failure(ctx context.Context) error {
	return c.each(ctx, func(connector *Connector, ctx context.Context) error {
		tasks, _ := connector.Tasks(ctx)
		for _, task := range tasks {
			if task.State == Failed {
				return connector.describe(task)
			}
		}
		return nil
	})
}

// Await is the package's Await, but gives up as soon as a task has failed.
func (c Chain) Await(ctx context.Context, check func() error) error {
	return Await(ctx, func() error {
		if err := c.Failure(ctx); err != nil {
			return err
		}
		return check()
	})
}

// AwaitEqual waits until the chain has made DR byte-equal to PROD.
func (s *Stack) AwaitEqual(ctx context.Context, chain Chain, options compare.Options) (summary compare.Summary, err error) {
	err = chain.Await(ctx, func() (err error) {
		summary, err = compare.Deployments(ctx, s.Prod.Client, s.DR.Client, options)
		return err
	})
	return summary, err
}

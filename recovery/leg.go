package recovery

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/sink"
)

// leg is one standby of one stream.
type leg struct {
	*sink.Standby
	topic  string
	client *mongodb.Client
	// sink is zero, and mirror empty, where there is no site or no such connector.
	sink   control.Connector
	mirror string
	// at is the checkpoint as last read.
	at sink.Checkpoint
}

func (l *leg) read(ctx context.Context) error {
	at, err := l.Checkpoint(ctx)
	if err == nil && at.IndexBuilds > 0 {
		at.IndexBuilds, err = l.UnfinishedIndexes(ctx)
	}
	if err == nil {
		l.at = at
	}
	return err
}

func (l *leg) delayed() bool {
	if l.sink.Name == "" {
		return l.at.Delayed
	}
	return sink.Delay.Get(l.sink.Config) > 0
}

// openLegs connects to the standbys of the run's streams.
func (r *run) openLegs(ctx context.Context) error {
	for _, stream := range r.streams {
		for _, c := range stream.Sinks {
			if err := r.openLeg(ctx, stream, c); err != nil {
				return err
			}
		}
	}
	if len(r.legs) == 0 {
		return refuse(control.Conflict, "this site has no sink of %s: it is PROD's; ask the API at the standby's site", topicsOf(r.streams))
	}
	return nil
}

func (r *run) openLeg(ctx context.Context, stream Stream, c control.Connector) error {
	client, err := r.connect(ctx, r.site.address(c, uriKey))
	if err != nil {
		return refuse(control.Unavailable, "the MongoDB of %s: %v", c.Name, err)
	}
	l := &leg{Standby: sink.NewStandby(client, stream.Topic), topic: stream.Topic, client: client, sink: c}
	if stream.Mirror != nil {
		l.mirror = stream.Mirror.Name
	}
	r.legs = append(r.legs, l)
	return l.read(ctx)
}

// openOneLegEach is openLegs for an operation that must know which standby is meant.
func (r *run) openOneLegEach(ctx context.Context) error {
	for _, stream := range r.streams {
		if len(stream.Sinks) > 1 {
			return refuse(control.Invalid, "%s has several standbys; name the sink of one as the stream, such as %s", stream.Topic, stream.Sinks[0].Name)
		}
	}
	return r.openLegs(ctx)
}

func (r *run) eachLeg(do func(*leg) error) error {
	for _, l := range r.legs {
		if err := do(l); err != nil {
			return err
		}
	}
	return nil
}

// shortcomings say why a standby is not a state that PROD had.
func shortcomings(at *sink.Checkpoint) (reasons []string) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			reasons = append(reasons, at.Stream+": "+fmt.Sprintf(format, args...))
		}
	}
	add(at.Run == 0, "the standby has received nothing yet")
	add(at.Repair != nil, "a repair is unfinished; `lifeboat verify --repair` goes on with it")
	if progress := at.Mark.Copy; progress != nil && at.Repair == nil {
		add(true, "a copy is unfinished, at %d of %d collections", progress.Collections, progress.TotalCollections)
	}
	add(at.IndexBuilds > 0, "%d index builds are unfinished", at.IndexBuilds)
	add(at.Torn, "the standby holds only part of a very large transaction")
	return reasons
}

// parts gives the leg's connectors at this site as they are now.
func (r *run) parts(l *leg) (parts []Part) {
	for _, name := range []string{l.mirror, l.sink.Name} {
		if c, err := r.site.Plane.Get(name); err == nil {
			parts = append(parts, partOf(c, l.topic))
		}
	}
	return parts
}

// chain gives the leg's connectors from PROD to DR.
func (r *run) chain(ctx context.Context, l *leg) ([]Part, error) {
	source, err := r.peer.source(ctx, l.topic)
	return append([]Part{source}, r.parts(l)...), err
}

// errHalted says that waiting for the stream cannot help.
var errHalted = errors.New("the stream has stopped")

func halted(parts []Part) error {
	for _, part := range parts {
		if part.failed() || part.Target != control.Started {
			return fmt.Errorf("%w: %s", errHalted, part)
		}
	}
	return nil
}

// trouble describes the connectors that make no progress.
func trouble(parts []Part) string {
	var texts []string
	for _, part := range parts {
		if part.Trace != "" {
			texts = append(texts, part.String())
		}
	}
	return strings.Join(texts, "; ")
}

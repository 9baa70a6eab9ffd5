package recovery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/mirror"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/source"
)

// Stream is one topic and the connectors that serve it at one site. Their
// Config holds secrets: source.URI.Get and sink.URI.Get give the real URIs.
type Stream struct {
	Topic string
	// Source and Mirror are nil where the site has none.
	Source, Mirror *control.Connector
	// Sinks has one connector for each standby, in order of name.
	Sinks []control.Connector
}

// Streams groups a site's connectors by the topic of their source or sink.
func Streams(connectors []control.Connector) []Stream {
	var streams []Stream
	of := func(topic string) *Stream {
		i := slices.IndexFunc(streams, func(s Stream) bool { return s.Topic == topic })
		if i < 0 {
			i, streams = len(streams), append(streams, Stream{Topic: topic})
		}
		return &streams[i]
	}
	for _, c := range connectors {
		switch c.Class.Name {
		case source.ClassName:
			of(source.Topic(c.Config)).Source = &c
		case sink.ClassName:
			stream := of(sink.Topic(c.Config))
			stream.Sinks = append(stream.Sinks, c)
		}
	}
	for i, stream := range streams {
		for _, c := range connectors {
			if c.Class.Role == connect.RoleMirror && mirror.Copies(c.Config, stream.Topic) {
				streams[i].Mirror = &c
			}
		}
	}
	slices.SortFunc(streams, func(a, b Stream) int { return cmp.Compare(a.Topic, b.Topic) })
	return streams
}

// Select keeps the streams that name means: a topic, or the name of a source
// or a sink. A sink's name also leaves out the stream's other sinks. An empty
// name keeps all.
func Select(streams []Stream, name string) ([]Stream, error) {
	if name = strings.TrimSpace(name); name == "" {
		return streams, nil
	}
	for _, stream := range streams {
		if i := slices.IndexFunc(stream.Sinks, func(c control.Connector) bool { return c.Name == name }); i >= 0 {
			stream.Sinks = stream.Sinks[i : i+1]
			return []Stream{stream}, nil
		}
		// The standby's site has no source, and knows its name only from the default topic.
		named := []string{name, source.Topic(config.Values{connect.Name.Name(): name})}
		if stream.Topic == name || slices.Contains(named, family(stream.Topic)) || stream.Source != nil && stream.Source.Name == name {
			return []Stream{stream}, nil
		}
	}
	return nil, refuse(control.NotFound, "this site has no stream %q; its streams are: %s", name, topicsOf(streams))
}

// Choose is Select for several names, with commas between them.
func Choose(all []Stream, names string) (chosen []Stream, err error) {
	for name := range strings.SplitSeq(names, ",") {
		some, err := Select(all, name)
		if err != nil {
			return nil, err
		}
		for _, stream := range some {
			if slices.ContainsFunc(chosen, func(other Stream) bool { return other.Topic == stream.Topic }) {
				return nil, refuse(control.Invalid, "%q names stream %s twice", names, stream.Topic)
			}
		}
		chosen = append(chosen, some...)
	}
	return chosen, nil
}

// endpoints are the connectors that reach a MongoDB.
func (s Stream) endpoints() []control.Connector {
	if s.Source == nil {
		return s.Sinks
	}
	return append(slices.Clone(s.Sinks), *s.Source)
}

func filterOf(values config.Values) *mongodb.Filter {
	return mongodb.Patterns{Include: source.Include.Get(values), Exclude: source.Exclude.Get(values)}.Compile()
}

func (s *Site) source(topic string) (*control.Connector, error) {
	for _, stream := range s.streams() {
		if stream.Topic == topic && stream.Source != nil {
			return stream.Source, nil
		}
	}
	return nil, noSource(topic)
}

func noSource(topic string) error {
	return refuse(control.NotFound, "PROD's site has no source that writes %s; check which API is named as PROD's", topic)
}

func topicsOf(streams []Stream) string {
	var topics []string
	for _, stream := range streams {
		topics = append(topics, stream.Topic)
	}
	return cmp.Or(strings.Join(topics, ", "), "none")
}

func refuse(reason control.Reason, format string, args ...any) error {
	return &control.RefusalError{Reason: reason, Msg: fmt.Sprintf(format, args...)}
}

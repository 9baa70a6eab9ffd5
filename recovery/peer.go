package recovery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// Call is something that one site asks of the other. No call carries a MongoDB
// URI: each site reaches only its own.
type Call[Ask, Answer any] struct {
	Name    string
	Summary string
	Serve   func(*Site, context.Context, Ask) (Answer, error)
}

// The calls, each at POST /peer/NAME.
var (
	DescribeCall  = Call[struct{}, Description]{"describe", "Describe the site's streams and workers", (*Site).describe}
	InspectCall   = Call[Since, Inspection]{"inspect", "Show the state of a stream's MongoDB", (*Site).inspect}
	WritesCall    = Call[Since, Writes]{"writes", "Count the writes that PROD took after a time", (*Site).writes}
	RequestCall   = Call[Relay, struct{}]{"request", "Hand a source a request to verify, repair or rewind", (*Site).relay}
	ResumableCall = Call[Relay, string]{"resumable", "Say why a source cannot rewind, if it cannot", (*Site).resumable}
	BlockCall     = Call[Blocking, []mongodb.Time]{"block", "Block PROD's writes under a lease", (*Site).block}
	CedeCall      = Call[Blocking, struct{}]{"cede", "Make a leased block final", (*Site).cede}
	UnblockCall   = Call[Blocking, struct{}]{"unblock", "Give PROD its writes back", (*Site).giveBack}
	FenceCall     = Call[Since, Writes]{"fence", "Block the writes of a PROD whose standby was promoted", (*Site).fence}
	LeadCall      = Call[Reversal, struct{}]{"lead", "Start the source of a reversed stream", (*Site).lead}
	FollowCall    = Call[Reversal, Following]{"follow", "Start the mirror and the sink of a reversed stream", (*Site).follow}
	RetireCall    = Call[Reversal, struct{}]{"retire", "Remove the connectors of a stream that was reversed", (*Site).retire}
)

// peer is the other site's API. Its client is nil if that is not known.
type peer struct{ *client.Client }

var errNoPeer = refuse(control.Invalid, `this needs the other site's API: give --prod and --dr, or "peer" in the request, or start this API with --peer`)

func (c Call[Ask, Answer]) to(ctx context.Context, p peer, ask Ask) (answer Answer, err error) {
	err = p.call(ctx, http.MethodPost, "/peer/"+c.Name, ask, &answer)
	return answer, err
}

func (p peer) call(ctx context.Context, method, path string, body, into any) error {
	if p.Client == nil {
		return errNoPeer
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return p.explain(p.Call(ctx, method, path, body, into))
}

func (p peer) explain(err error) error {
	reply, answered := errors.AsType[*client.Error](err)
	switch {
	case err == nil:
		return nil
	case !answered:
		return refuse(control.Unavailable, "the other site's API does not answer: %v", err)
	case reply.Status == http.StatusUnauthorized || reply.Status == http.StatusForbidden:
		return refuse(control.Conflict, "%s refuses this API: %.300s; start this one with --peer and --peer-token", p.URL, reply.Message)
	case reply.Status >= http.StatusInternalServerError:
		return refuse(control.Unavailable, "%s says: %.1000s", p.URL, reply.Message)
	}
	return refuse(control.Conflict, "%s says: %.1000s", p.URL, reply.Message)
}

// peerFor never sends the site's own credential to a URL from a request.
func (s *Site) peerFor(order Order, streams []Stream) (peer, error) {
	if !slices.ContainsFunc(streams, func(stream Stream) bool { return stream.Source == nil || len(stream.Sinks) == 0 }) {
		return peer{s.Self}, nil
	}
	if s.Peer != nil || strings.TrimSpace(order.Peer) == "" {
		return peer{s.Peer}, nil
	}
	told, err := client.New(client.Options{URLs: strings.Split(order.Peer, ","), Token: order.PeerToken})
	if err != nil {
		return peer{}, refuse(control.Invalid, "peer: %v", err)
	}
	return peer{told}, nil
}

// Description is what a site tells the other of itself, from memory.
type Description struct {
	Settings heartbeat.Settings `json:"settings"`
	Roles    []connect.Role     `json:"roles"`
	Parts    []Part             `json:"connectors"`
}

// Part is a connector, without the keys that hold secrets.
type Part struct {
	Name string       `json:"name"`
	Role connect.Role `json:"role"`
	// Topic is empty for a connector that serves no stream, or several.
	Topic  string         `json:"topic,omitempty"`
	Config config.Values  `json:"config"`
	Target control.Target `json:"target"`
	// State and Trace are those of the task that is worst off.
	State heartbeat.State `json:"state"`
	Trace string          `json:"trace,omitempty"`
	// Reported says that a task has reported progress, as a sink does once it has applied a frame.
	Reported bool `json:"reported,omitempty"`
	// Asked is the id of the last request that a source was given.
	Asked string `json:"asked,omitempty"`
}

func partOf(c control.Connector, topic string) Part {
	part := Part{Name: c.Name, Role: c.Class.Role, Topic: topic, Config: c.MaskedConfig(), Target: c.Target, State: c.State, Reported: len(c.Progress) > 0}
	maps.DeleteFunc(part.Config, func(key, value string) bool {
		return value != c.Config[key] || key == adminKey || key == uriKey
	})
	for _, task := range c.Tasks {
		if part.State != heartbeat.Failed && (task.State != heartbeat.Running || task.Trace != "") {
			part.State, part.Trace = task.State, task.Trace
		}
	}
	return part
}

func (p Part) failed() bool { return p.State == heartbeat.Failed }

// sound reports whether the connector runs and shows no trouble.
func (p Part) sound() bool {
	return p.Target == control.Started && p.State == heartbeat.Running && p.Trace == ""
}

func (p Part) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", p.Name, p.State, p.Trace), ": ")
}

func (s *Site) describe(context.Context, struct{}) (Description, error) {
	described := Description{Settings: s.Settings}
	described.Settings.RegistryURL = config.Mask(nil, config.Values{registryKey: s.Settings.RegistryURL})[registryKey]
	for _, worker := range s.Plane.Workers() {
		described.Roles = append(described.Roles, worker.Role)
	}
	connectors, topics := s.Plane.List(), map[string]string{}
	for _, stream := range Streams(connectors) {
		for _, c := range stream.endpoints() {
			topics[c.Name] = stream.Topic
		}
		if stream.Mirror != nil && strings.TrimSpace(stream.Mirror.Config[topicsKey]) == stream.Topic {
			topics[stream.Mirror.Name] = stream.Topic
		}
	}
	for _, c := range connectors {
		part := partOf(c, topics[c.Name])
		part.Asked = s.lastAsked(c.Name).id
		described.Parts = append(described.Parts, part)
	}
	return described, nil
}

func (d Description) find(role connect.Role, topic string) (Part, bool) {
	i := slices.IndexFunc(d.Parts, func(p Part) bool { return p.Role == role && p.Topic == topic })
	if i < 0 {
		return Part{}, false
	}
	return d.Parts[i], true
}

// source asks the peer for its source of a topic.
func (p peer) source(ctx context.Context, topic string) (Part, error) {
	described, err := DescribeCall.to(ctx, p, struct{}{})
	part, found := described.find(connect.RoleSource, topic)
	if err == nil && !found {
		err = noSource(topic)
	}
	return part, err
}

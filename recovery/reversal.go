package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/source"
)

// A reversed stream keeps its connectors' names and settings, and gets a new
// topic, since both Kafka clusters hold the old one. The promoted site leads,
// the other follows, and then each retires its old connectors.

const (
	topicsKey   = "topics"
	registryKey = "source.schema.registry.url"
)

var turnSuffix = regexp.MustCompile(`\.since-\d+$`)

// family is the name that a stream had before any reversal.
func family(topic string) string { return turnSuffix.ReplaceAllString(topic, "") }

// Reversal turns one stream round. Its configurations lack the MongoDB URI,
// which each site takes from its old connector.
type Reversal struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Repair says that the new standby is not known to equal the new PROD.
	Repair bool          `json:"repair,omitempty"`
	Source config.Values `json:"source,omitempty"`
	Mirror config.Values `json:"mirror,omitempty"`
	Sink   config.Values `json:"sink,omitempty"`
}

// sides are both sites of a stream that is to be reversed.
type sides struct {
	leader, follower Description
	topic, sink      string
}

func (s sides) reversal(promotion *sink.Promotion, mirrorKeys config.Values) Reversal {
	old, _ := s.follower.find(connect.RoleSource, s.topic)
	turn := Reversal{From: s.topic, To: fmt.Sprintf("%s.since-%d", family(s.topic), promotion.At.UnixMilli()), Repair: promotion.Handover == 0}
	turn.Source = edited(old.Config, config.Values{"topic": turn.To}, source.StartAt.Name(), source.StartWithoutCopy.Name(), quarantineKey)
	turn.Sink = edited(s.oldSink().Config, config.Values{topicsKey: turn.To}, sink.AdoptAt.Name(), sink.Delay.Name(), "overwrite.existing", quarantineKey)
	if turn.Repair {
		turn.Source[source.StartWithoutCopy.Name()] = "true"
	} else {
		turn.Source[source.StartAt.Name()], turn.Sink[sink.AdoptAt.Name()] = promotion.Handover.String(), promotion.Handover.String()
	}
	turn.Mirror = MirrorOf(s.leader.Settings, s.mirrorName(), turn.To)
	maps.Copy(turn.Mirror, mirrorKeys)
	return turn
}

// MirrorOf configures a mirror that copies a topic from the site with these settings.
func MirrorOf(from heartbeat.Settings, name, topic string) config.Values {
	values := config.Values{
		"name": name, "connector.class": "lifeboat.MirrorConnector", topicsKey: topic,
		"source.cluster.bootstrap.servers": strings.Join(from.Brokers, ","),
	}
	if from.RegistryURL != "" {
		values[registryKey] = from.RegistryURL
	} else {
		values["source.schema.registry.topic"] = from.GroupID + connect.SchemasTopic
	}
	return values
}

func edited(values, set config.Values, without ...string) config.Values {
	result := config.Values{}
	maps.Copy(result, values)
	maps.Copy(result, set)
	maps.DeleteFunc(result, func(key, _ string) bool { return slices.Contains(without, key) })
	return result
}

func (s sides) oldSink() Part {
	if i := slices.IndexFunc(s.leader.Parts, func(p Part) bool { return p.Name == s.sink }); i >= 0 {
		return s.leader.Parts[i]
	}
	return Part{}
}

// mirrorName is the old mirror's, unless that also serves other topics.
func (s sides) mirrorName() string {
	own, _ := s.leader.find(connect.RoleMirror, s.topic)
	return cmp.Or(own.Name, s.sink+"-mirror")
}

// vetReversal objects to whatever would leave the new PROD without a standby.
func (r *run) vetReversal(s sides, leader, follower string) {
	old, _ := s.follower.find(connect.RoleSource, s.topic)
	if len(sink.DatabaseMap.Get(s.oldSink().Config)) > 0 {
		r.object("%s renames databases, so its stream cannot be reversed; set up a new stream in the other direction", s.sink)
	}
	if _, given := r.order.Mirror[registryKey]; !given && strings.Contains(s.leader.Settings.RegistryURL, config.Masked) {
		r.object("the schema registry of %s takes a password, which no site gives out; set %s in --mirror-config", leader, registryKey)
	}
	for _, need := range []struct {
		site      Description
		where     string
		role      connect.Role
		connector string
	}{
		{s.leader, leader, connect.RoleSource, old.Name},
		{s.follower, follower, connect.RoleMirror, s.mirrorName()},
		{s.follower, follower, connect.RoleSink, s.sink},
	} {
		if !slices.Contains(need.site.Roles, need.role) {
			r.object("the reversed stream needs a %s worker at %s; start `lifeboat worker --role %[1]s` there", need.role, need.where)
		}
		for _, p := range need.site.Parts {
			// A mirror that was made just before an interruption serves no stream yet.
			topic := cmp.Or(p.Topic, p.Config[topicsKey])
			if p.Name == need.connector && (p.Role != need.role || topic == s.topic || family(topic) != family(s.topic)) {
				r.object("the reversed stream needs the name %s at %s, where another connector has it", p.Name, need.where)
			}
		}
	}
}

// serving reports whether the site has a source, or a sink, of a topic.
func (s *Site) serving(role connect.Role, topic string) bool {
	described, _ := s.describe(s.ctx, struct{}{})
	_, found := described.find(role, topic)
	return found
}

// create makes a connector of a class for a reversed stream, with the URI of the old one.
func (s *Site) create(ctx context.Context, turn Reversal, role connect.Role, values config.Values, old *control.Connector) error {
	class, err := s.Plane.Plugin(connect.ClassName.Get(values))
	if err != nil || class.Class().Role != role || family(turn.From) != family(turn.To) {
		return refuse(control.Invalid, "a reversal needs the configuration of a %s of the same stream", role)
	}
	if old != nil {
		values = edited(values, config.Values{uriKey: adminURI(*old)}, adminKey)
	}
	name := connect.Name.Get(values)
	if there, err := s.Plane.Get(name); err == nil && there.Config[topicsKey] != turn.To {
		return refuse(control.Conflict, "another connector has the name %s", name)
	}
	_, err = s.Plane.Put(ctx, name, values)
	return err
}

func (s *Site) lead(ctx context.Context, turn Reversal) (none struct{}, err error) {
	if s.serving(connect.RoleSource, turn.To) {
		return none, nil
	}
	old, _, err := s.promoted(ctx, turn.From)
	if err != nil {
		return none, err
	}
	return none, s.create(ctx, turn, connect.RoleSource, turn.Source, old)
}

// Following is how a site took up a reversed stream.
type Following struct {
	// Writable says that the write block had to be lifted for the sink.
	Writable bool `json:"writable"`
}

func (s *Site) follow(ctx context.Context, turn Reversal) (following Following, err error) {
	if s.serving(connect.RoleSink, turn.To) {
		return following, nil
	}
	s.blocking.Lock()
	defer s.blocking.Unlock()
	err = s.eachSource(ctx, []string{turn.From}, func(_ int, old *control.Connector, client *mongodb.Client) error {
		if old.Target != control.Stopped {
			return refuse(control.Conflict, "source %s still runs, so this site is not a standby", old.Name)
		}
		if err := s.create(ctx, turn, connect.RoleMirror, turn.Mirror, nil); err != nil {
			return err
		}
		// The block stays if lifeboat's user may write in spite of it.
		err := markLease(ctx, client, turn.From)
		if following.Writable = mongodb.HasCode(err, codeWritesBlocked); following.Writable {
			err = setBlock(ctx, client, false)
		}
		if err == nil {
			err = unmarkLease(ctx, client, turn.From)
		}
		if err == nil && turn.Repair {
			err = sink.NewStandby(client, turn.To).BeginRepair(ctx, true)
		}
		if err != nil {
			return err
		}
		return s.create(ctx, turn, connect.RoleSink, turn.Sink, old)
	})
	return following, err
}

// retire removes what served the old direction at this site. The promoted sink
// goes last: while it is there, the reversal is known to be unfinished.
func (s *Site) retire(ctx context.Context, turn Reversal) (none struct{}, err error) {
	if old, err := s.source(turn.From); err == nil {
		if !s.serving(connect.RoleSink, turn.To) {
			return none, refuse(control.Conflict, "this site does not follow %s yet", turn.To)
		}
		return none, s.Plane.Delete(ctx, old.Name)
	}
	if !s.serving(connect.RoleSource, turn.To) || !s.serving(connect.RoleSink, turn.From) {
		return none, nil
	}
	old, _, err := s.promoted(ctx, turn.From)
	if err != nil {
		return none, err
	}
	described, _ := s.describe(ctx, struct{}{})
	if mirror, own := described.find(connect.RoleMirror, turn.From); own {
		err = s.Plane.Delete(ctx, mirror.Name)
	}
	if err = errors.Join(err, s.Plane.Delete(ctx, old.Name)); err != nil {
		return none, err
	}
	return withMongo(ctx, s.address(*old, uriKey), func(client *mongodb.Client) (struct{}, error) {
		return none, errors.Join(s.waiveFences(ctx, client, turn.From, "a failback came first"), sink.NewStandby(client, turn.From).Forget(ctx))
	})
}

func (r *run) noteFollowing(following Following) {
	if following.Writable {
		r.warn("the new standby takes writes again, because lifeboat's user there cannot write past the block; " +
			"keep applications away from it, or give that user the role restore, so that the block stays next time")
	}
}

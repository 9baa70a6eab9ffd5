package mm2

import (
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/mirror"
)

const heartbeatsTopic = "heartbeats"

// policy names topics, and decides which are copied.
type policy struct {
	source, target string
	separator      string
	// internal is the separator in the names of MirrorMaker's own topics.
	internal string
	identity bool

	included, excluded func(topic string) bool
	heartbeats         bool
	reserved           []string
}

func newPolicy(values config.Values, groupID string) policy {
	p := policy{
		source: sourceAlias.Get(values), target: targetAlias.Get(values), separator: separator.Get(values), internal: ".",
		identity: means(policyClass.Get(values), identityPolicy),
		included: filter(values, topics), excluded: filter(values, topicsExclude, topicsOld),
		heartbeats: copyHeartbeats.Get(values),
		// A DR site may run beside this one, with the default group id. Its schemas are for copying.
		reserved: append(connect.InternalTopics(groupID), slices.DeleteFunc(connect.InternalTopics("lifeboat"), isSchemas)...),
	}
	if internalSeparator.Get(values) {
		p.internal = p.separator
	}
	return p
}

func isSchemas(topic string) bool { return strings.HasSuffix(topic, connect.SchemasTopic) }

func (p policy) keepsName(topic string) bool {
	return p.identity && !strings.HasSuffix(topic, heartbeatsTopic)
}

func (p policy) rename(topic string) string {
	if p.keepsName(topic) {
		return topic
	}
	return p.source + p.separator + topic
}

func (p policy) checkpointsTopic() string {
	return p.source + p.internal + "checkpoints" + p.internal + "internal"
}

// syncsTopic is named after the cluster that does not hold it.
func (p policy) syncsTopic(at mirror.Side) string {
	other := p.target
	if at == mirror.Target {
		other = p.source
	}
	return "mm2-offset-syncs" + p.internal + other + p.internal + "internal"
}

func (p policy) selects(topic string) bool { return p.included(topic) && !p.excluded(topic) }

func (p policy) copies(topic string) bool {
	isHeartbeats := topic == heartbeatsTopic || strings.HasSuffix(topic, p.separator+heartbeatsTopic)
	return (p.selects(topic) || p.heartbeats && isHeartbeats) && !p.isInternal(topic) && !p.cameFromTarget(topic)
}

func (p policy) isInternal(topic string) bool {
	for _, sep := range []string{".", p.internal} {
		if strings.HasPrefix(topic, "mm2") && strings.HasSuffix(topic, sep+"internal") || strings.HasSuffix(topic, sep+"checkpoints"+sep+"internal") {
			return true
		}
	}
	return strings.HasPrefix(topic, "__") || strings.HasPrefix(topic, ".") ||
		slices.Contains(p.reserved, topic) || slices.Contains(p.reserved, p.rename(topic))
}

// cameFromTarget reports whether the target's alias is among a name's prefixes. An alias may hold the separator.
func (p policy) cameFromTarget(topic string) bool {
	return !p.keepsName(topic) && strings.Contains(p.separator+topic, p.separator+p.target+p.separator)
}

package doctor

import (
	"fmt"
	"math"
	"strings"

	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/recovery/status"
)

// mostSkew is about what the estimate can tell from none.
const mostSkew units.Seconds = 2

// flow checks what status has measured.
func (e *exam) flow(report *status.Report) {
	if len(report.Streams) == 0 {
		subject{e, "This site"}.note(Problem, "streams", "create the connectors, as docs/runbooks/set-up.md says", "there is no source and no sink")
	}
	for _, stream := range report.Streams {
		if stream.State == status.Promoted {
			continue
		}
		s := subject{e, strings.TrimSuffix("Stream "+stream.Topic+" to "+stream.Standby, " to ")}
		s.note(unless(stream.Cause == "" && stream.State != status.Stalled, Problem), "flow", stream.Next, "%s", stream.Detail)
		for _, exposure := range stream.Exposures {
			s.note(Problem, "protection: "+string(exposure.State), exposure.Next, "%s", exposure.Detail)
		}
		subject{e, "Stream " + stream.Topic}.oplog(stream.Prod)
		for _, hop := range stream.Hops {
			if site := map[status.HopName]string{status.KafkaProd: "PROD", status.Sink: "DR"}[hop.Name]; site != "" {
				subject{e, topicName(site, stream.Topic)}.retentionBytes(stream.Topic, hop.Topic)
			}
		}
		switch {
		case stream.Standby == "":
		case stream.Skew == nil:
			subject{e, "The two sites"}.note(Warning, "clock skew", "run this again once the stream has flowed for ten seconds", "it is not measured yet")
		default:
			subject{e, "The two sites"}.skew(*stream.Skew, "DR's clock minus PROD's")
		}
	}
}

func (s subject) skew(skew units.Seconds, what string) {
	s.note(unless(max(skew, -skew) < mostSkew, Warning), "clock skew", "keep every host of both sites on NTP", "%s is %s", what, skew)
}

func (s subject) oplog(prod *status.Prod) {
	if prod == nil {
		return
	}
	if prod.OplogWindow == 0 {
		s.note(Warning, "oplog window", "grant the source's user clusterMonitor; on a sharded cluster, run rs.printReplicationInfo() on each shard",
			"the source cannot read it, so status has no countdown for it")
		return
	}
	need := s.goal.Window()
	megabytes := max(990, math.Ceil(float64(prod.ChangeRate.Over(need))/(1<<20)))
	s.note(unless(prod.OplogWindow >= need, Problem), "oplog window",
		fmt.Sprintf("on each member of PROD: db.adminCommand({replSetResizeOplog: 1, size: %.0f, minRetentionHours: %.0f})", megabytes, math.Ceil(float64(need/units.Hour))),
		"at %s it holds %s, and %s is needed", prod.ChangeRate, prod.OplogWindow, need)
}

func (s subject) retentionBytes(name string, topic *status.Topic) {
	if topic == nil || topic.RetentionBytes < 0 {
		return
	}
	if topic.Bytes == 0 {
		s.note(Warning, "retention.bytes", "grant the API's and the mirror's Kafka users Describe on the cluster",
			"the topic's size cannot be read, so status has no countdown for this limit")
	}
	if topic.Inflow == 0 {
		return
	}
	need, each := s.goal.Window(), topic.Inflow/units.Rate(len(topic.Ends))
	holds := units.Bytes(topic.RetentionBytes).At(each)
	s.note(unless(holds >= need, Problem), "retention.bytes", alter(name, fmt.Sprintf("retention.bytes=%.0f", math.Ceil(float64(each.Over(need))))),
		"at the present %s it holds %s, and %s is needed", topic.Inflow, holds, need)
}

package status

import (
	"time"

	"github.com/lifeboat-dr/lifeboat/internal/units"
)

// locate gives each hop its position and rate.
func (e *evidence) locate(s *Stream) {
	prod, dr := e.prod.topic(), e.dr.topic()
	s.Hops[atSource].Position, s.Hops[atSource].Rate = positionOf(e.inProd, nil, nil), e.prod.rate()
	s.Hops[atKafkaProd].Topic, s.Hops[atKafkaProd].Rate = prod, e.prod.rate()
	if prod != nil {
		s.Hops[atKafkaProd].Position = positionOf(e.inProd, prod.Ends, prod)
	}
	if e.Source == nil && !e.alone {
		s.Hops[atMirror].Position, s.Hops[atMirror].Topic, s.Hops[atMirror].Rate = positionOf(e.inDR, e.mirrored(), prod), prod, e.dr.rate()
	}
	if e.sink != nil || e.alone {
		s.Hops[atSink].Position, s.Hops[atSink].Topic = positionOf(e.held, e.standby.checkpoint.Offsets, dr), dr
	}
	if e.standby.answers() {
		s.Hops[atSink].Rate = e.standby.records.rate
	}
}

func (v *topicView) rate() float64 {
	if !v.answers() {
		return 0
	}
	return v.records.rate
}

// mirrored gives the mirror's offsets in PROD's topic.
func (e *evidence) mirrored() (offsets []int64) {
	for _, p := range e.copied {
		for len(offsets) <= int(p.Partition) {
			offsets = append(offsets, -1)
		}
		offsets[p.Partition] = p.Position
	}
	return offsets
}

func positionOf(t tail, offsets []int64, in *Topic) *Position {
	if t.place.Run == 0 {
		return nil
	}
	at := &Position{Place: t.place, Time: t.time, Offsets: offsets}
	if t.mark != nil && t.mark.Position.Place == t.place {
		at.Token = t.mark.Position.Token
	}
	for i := 0; in != nil && i < min(len(offsets), len(in.Ends)); i++ {
		if offsets[i] >= 0 {
			at.Behind += max(0, in.Ends[i]-offsets[i])
		}
	}
	return at
}

func (v *topicView) topic() *Topic {
	if v.at.IsZero() {
		return nil
	}
	topic := &Topic{
		Seen: v.at.UTC(), Starts: v.starts, Ends: v.ends, Bytes: units.Bytes(sum(v.sizes)), Replicas: v.layout.Replicas,
		Retention: units.Of(v.policy.Retention), RetentionBytes: v.policy.RetentionBytes,
	}
	if v.policy.Retention < 0 {
		topic.Retention = -1
	}
	if held := sum(v.ends) - sum(v.starts); held > 0 {
		topic.Inflow = units.Rate(v.offsets.rate * float64(topic.Bytes) / float64(held))
	}
	return topic
}

// countDown works out how long each hop has before what it needs next is dropped.
func (e *evidence) countDown(s *Stream) {
	if vitals := e.vitals(); vitals.Start != 0 {
		left := vitals.Window(vitals.Sent) - e.prodNow().Sub(e.inProd.captured).Seconds()
		s.Hops[atSource].Countdown = &Countdown{Left: units.Seconds(int64(max(0, left))), Limit: "oplog", Passed: e.inProd.time < vitals.Start}
	}
	s.Hops[atMirror].Countdown = s.Hops[atMirror].retention(e.prodNow().Sub(e.inDR.sent), e.since(e.prod.at), &e.prod)
	s.Hops[atSink].Countdown = s.Hops[atSink].retention(e.prodNow().Sub(e.held.sent), 0, &e.dr)
}

// retention gives the nearer of a topic's two bounds, for a reader whose next
// record has an age. The topic is taken to have gone on filling for the time that
// it was unseen. It is nil if there is no bound.
func (h *Hop) retention(age time.Duration, unseen units.Seconds, v *topicView) (nearest *Countdown) {
	topic := h.Topic
	if topic == nil || h.Position == nil {
		return nil
	}
	limit := func(name string, left units.Seconds) {
		if left = units.Seconds(int64(max(0, min(left, 1e15)))); nearest == nil || left < nearest.Left {
			nearest = &Countdown{Left: left, Limit: name}
		}
	}
	if topic.Retention >= 0 {
		limit("retention.ms", topic.Retention-units.Of(age))
	}
	offsets := h.Position.Offsets[:min(len(h.Position.Offsets), len(topic.Ends))]
	if len(offsets) == 0 && topic.RetentionBytes >= 0 && topic.Inflow > 0 {
		// A reader that has not reported since the API started is placed by its age.
		limit("retention.bytes", units.Bytes(topic.RetentionBytes).At(topic.Inflow/units.Rate(len(topic.Ends)))-units.Of(age))
	}
	for i, offset := range offsets {
		if topic.RetentionBytes < 0 || topic.Inflow == 0 || offset < 0 || i >= len(v.sizes) || topic.Ends[i] == topic.Starts[i] {
			continue
		}
		// Records are taken to be of one size, and the partition to keep its share of the inflow.
		unread := float64(v.sizes[i]) * float64(max(0, topic.Ends[i]-offset)) / float64(topic.Ends[i]-topic.Starts[i])
		if share := units.Rate(float64(v.sizes[i]) / float64(topic.Bytes)); share > 0 {
			limit("retention.bytes", units.Bytes(float64(topic.RetentionBytes)-unread).At(topic.Inflow*share)-unseen)
		}
	}
	for i, offset := range offsets {
		if offset >= 0 && offset < topic.Starts[i] && h.State != Flowing {
			limit("retention.ms", 0)
			nearest.Left, nearest.Passed = 0, true
		}
	}
	return nearest
}

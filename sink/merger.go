package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// merger puts a topic's records back into the source's order. It drops repeats,
// and tells a record that is late from one that is lost: a record is lost only
// when every partition has gone past it.
type merger struct {
	site  *connect.Site
	topic kafka.Topic
	codec *decoders

	reader     *kafka.Reader
	partitions []*partition
	// place is the last record given out.
	place schemas.Place
	// trimmed says what retention deleted before it was read, if anything.
	trimmed string
}

// seek starts to read after a cursor. Where the topic no longer has the
// cursor's offset it reads what there is: the sequence numbers will tell whether
// anything that matters is gone.
func (m *merger) seek(ctx context.Context, from Cursor) error {
	m.close()
	m.place, m.partitions = from.Place, nil
	var positions []kafka.Position
	for index, offset := range from.Offsets {
		p := kafka.Partition{Topic: m.topic.Name, Index: int32(index)}
		start, end, err := m.site.Kafka.Bounds(ctx, p)
		if err != nil {
			return err
		}
		sameTopic := from.TopicID == m.topic.ID
		if sameTopic && offset < start {
			m.trimmed = fmt.Sprintf("partition %d starts at offset %d and the sink needs %d", index, start, offset)
		}
		if !sameTopic || offset < start || offset > end {
			offset = start
		}
		positions = append(positions, kafka.Position{Partition: p, Offset: offset, TopicID: m.topic.ID})
		m.partitions = append(m.partitions, &partition{Partition: p, afterRecords: offset})
	}
	reader, err := m.site.Kafka.NewReader(ctx, positions)
	m.reader = reader
	return err
}

// ends gives each partition's high watermark.
func (m *merger) ends(ctx context.Context) ([]int64, error) {
	_, ends, err := m.site.Kafka.TopicBounds(ctx, m.topic)
	return ends, err
}

// exhausted reports whether next waits only for records at or past these offsets.
func (m *merger) exhausted(ends []int64) bool {
	return !slices.ContainsFunc(m.partitions, func(p *partition) bool {
		return !p.hasHead && int(p.Index) < len(ends) && p.offset() < ends[p.Index]
	})
}

func (m *merger) close() {
	if m.reader != nil {
		m.reader.Close()
		m.reader = nil
	}
}

func (m *merger) cursor() Cursor {
	offsets := make([]int64, len(m.partitions))
	for i, p := range m.partitions {
		offsets[i] = p.offset()
	}
	return Cursor{Place: m.place, TopicID: m.topic.ID, Offsets: offsets}
}

// next gives the record after place, or the Open of a later run if all of this
// one is out; the caller then decides whether to follow that run. It gives nil if
// more must be fetched first. The record is good until the next call.
func (m *merger) next(ctx context.Context) (*schemas.Record, error) {
	// A partition that cannot be read hides only its own records.
	var unreadable error
	allPast := true
	for _, p := range m.partitions {
		ok, err := m.skipRepeats(ctx, p)
		if ok && p.head.Run == m.place.Run && p.head.Seq == m.place.Seq+1 && sequenced(p.head.Kind) {
			m.place.Seq++
			p.pop()
			return &p.head, nil
		}
		if err != nil {
			unreadable = err
		}
		allPast = allPast && (ok || err != nil)
	}
	if _, final := errors.AsType[*connect.Error](unreadable); unreadable != nil && (!final || allPast) {
		return nil, unreadable
	}
	if !allPast {
		return nil, nil
	}
	first := &m.partitions[0].head
	for _, p := range m.partitions {
		if p.head.Kind != schemas.Open || p.head.Run != first.Run {
			return nil, m.gap()
		}
	}
	return first, nil
}

func sequenced(kind schemas.Kind) bool { return kind != schemas.Open && kind != schemas.Watermark }

func (m *merger) skipRepeats(ctx context.Context, p *partition) (bool, error) {
	for {
		if ok, err := p.peek(ctx, m.reader, m.codec); !ok {
			return false, err
		}
		if p.head.Place().Compare(m.place) > 0 {
			return true, nil
		}
		p.pop()
	}
}

// silent lists the partitions that next is waiting for.
func (m *merger) silent() (indexes []int32) {
	for _, p := range m.partitions {
		if !p.hasHead {
			indexes = append(indexes, p.Index)
		}
	}
	return indexes
}

func (m *merger) gap() error {
	missing := fmt.Sprintf("the record after number %d of run %d", m.place.Seq, m.place.Run)
	if m.place.Run == 0 {
		missing = "the start of the first copy"
	}
	if m.trimmed != "" {
		return stop("sink.retention_passed", "Kafka DR deleted "+missing+" before the sink read it: "+m.trimmed,
			"lengthen the topic's retention, then "+rewindRemedy)
	}
	return stop("sink.gap", "the stream lacks "+missing+": a Kafka cluster or the mirror lost it", rewindRemedy)
}

func readMark(record *schemas.Record) (mark schemas.Mark, err error) {
	if reader, _ := bson.Raw(record.Body).Lookup("reader").AsInt64OK(); reader > schemas.Version {
		return mark, tooNew("the stream")
	}
	return mark, readBody(record, &mark)
}

func readBody(record *schemas.Record, into any) error {
	if err := bson.Unmarshal(record.Body, into); err != nil {
		return damaged(record, err)
	}
	return nil
}

func damaged(record *schemas.Record, cause error) error {
	return stop("sink.foreign_record", fmt.Sprintf("record %d of run %d is damaged: %v", record.Seq, record.Run, cause), foreignRemedy)
}

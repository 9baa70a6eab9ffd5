package status

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

const (
	// rateSpan is the time over which a rate is taken.
	rateSpan = 2 * time.Second
	// surveySpan is the time between two readings of a topic's settings and size.
	surveySpan = 5 * time.Second
)

// tail is what the last record of a partition says. Its times are by PROD's clock.
type tail struct {
	place schemas.Place
	time  mongodb.Time
	// captured is the time before which every write lies earlier in the stream.
	captured, sent time.Time
	// mark is the newest one seen, which under load can be some seconds older than the record.
	mark *schemas.Mark
}

func tailOf(mark *schemas.Mark) tail {
	// Cluster time stays ahead of a clock that was set back, and would hide that much lag.
	return tail{mark.Position.Place, mark.Position.Time, earliest(mark.Vitals.Captured, mark.Vitals.Sent), mark.Vitals.Sent, mark}
}

// topicView is a topic as last seen. After an error, all but err and layout is from the last good look.
type topicView struct {
	err    error
	at     time.Time
	layout kafka.Layout
	policy kafka.Policy

	starts, ends, sizes []int64
	// tail is that of the partition which is furthest behind.
	tail tail
	// moved is when the tail last moved, and advanced when its captured time did.
	moved, advanced  time.Time
	records, offsets meter
	clock            clock
}

// topicProbe looks at the stream's topic on one cluster.
type topicProbe struct {
	name    string
	connect func(context.Context) (*kafka.Cluster, error)
	// whole reads every partition's tail. Where the source writes, one tells of
	// all, because a frame is one transaction.
	whole bool

	cluster  *kafka.Cluster
	view     topicView
	tails    []tail
	surveyed time.Time
}

func (p *topicProbe) close() {
	if p.cluster != nil {
		p.cluster.Close()
		p.cluster = nil
	}
}

func (p *topicProbe) look(ctx context.Context) topicView {
	if p.view.err = p.read(ctx); p.view.err != nil && !errors.Is(p.view.err, kafka.ErrUnknownTopic) {
		// A new connection's error tells a closed port from a silent link.
		p.close()
	}
	return p.view
}

func (p *topicProbe) read(ctx context.Context) (err error) {
	if p.cluster == nil {
		if p.cluster, err = p.connect(ctx); err != nil {
			return err
		}
	}
	layout, err := p.cluster.Layout(ctx, p.name)
	if err != nil {
		return err
	}
	if layout.Topic != p.view.layout.Topic {
		p.view, p.tails, p.surveyed = topicView{clock: p.view.clock}, make([]tail, layout.Partitions), time.Time{}
	}
	if p.view.layout = layout; layout.Leaderless > 0 {
		return errors.New("some partitions have no leader")
	}
	if time.Since(p.surveyed) > surveySpan {
		if p.view.policy, err = p.cluster.Policy(ctx, p.name); err != nil {
			return err
		}
		p.view.sizes, _ = p.cluster.Sizes(ctx, layout.Topic) // It takes a right that status can do without.
		p.surveyed = time.Now()
	}
	return p.readEnds(ctx)
}

func (p *topicProbe) readEnds(ctx context.Context) error {
	starts, ends, err := p.cluster.TopicBounds(ctx, p.view.layout.Topic)
	if err != nil {
		return err
	}
	tails := slices.Clone(p.tails)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range tails {
		if i > 0 && !p.whole || i < len(p.view.ends) && ends[i] == p.view.ends[i] {
			continue
		}
		group.Go(func() error {
			records, err := p.cluster.Last(ctx, kafka.Partition{Topic: p.name, Index: int32(i)}, starts[i], ends[i])
			return errors.Join(err, tails[i].absorb(records))
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	p.tails, p.view.starts, p.view.ends = tails, starts, ends
	p.view.note(time.Now(), laggard(tails))
	return nil
}

// laggard leaves out partitions that have no record, such as those just added.
func laggard(tails []tail) (least tail) {
	for _, t := range tails {
		if t.place.Run != 0 && (least.place.Run == 0 || t.captured.Before(least.captured)) {
			least = t
		}
	}
	return least
}

func (v *topicView) note(now time.Time, next tail) {
	if v.at.IsZero() && next.sent.Before(now) {
		v.moved = next.sent // Until it is seen to move, PROD's clock has to do.
	} else if next.place != v.tail.place {
		v.moved = now
	}
	if next.captured.After(v.tail.captured) || v.advanced.IsZero() {
		v.advanced = now
	}
	// A mark that came while this could not look may be of any age.
	if watched := now.Sub(v.at) < lookTimeout+period; watched && next.mark != nil && v.tail.mark != nil && next.mark.Vitals.Sent.After(v.tail.mark.Vitals.Sent) {
		// A slow commit looks like a clock that is ahead, but never like one that is behind.
		if vitals := &next.mark.Vitals; time.Duration(vitals.CommitMillis)*time.Millisecond < transit/4 || now.Before(vitals.Sent) {
			v.clock.note(now, vitals.Sent)
		}
	}
	v.at, v.tail = now, next
	v.records.note(now, next.place.Run, next.place.Seq, rateSpan)
	v.offsets.note(now, 0, sum(v.ends), surveySpan)
}

// absorb reads a partition's last records.
func (t *tail) absorb(records []kafka.Record) error {
	for i := range records {
		var record schemas.Record
		if err := schemas.Peek(records[i].Value, &record); err != nil {
			return err
		}
		if record.Kind == schemas.Open || record.Kind == schemas.Close || record.Kind == schemas.Watermark {
			mark := new(schemas.Mark)
			if err := bson.Unmarshal(record.Body, mark); err != nil {
				return err
			}
			*t = tailOf(mark)
			continue
		}
		t.place, t.time = schemas.Place{Run: record.Run, Seq: record.Seq}, record.Time
		t.captured, t.sent = latest(t.captured, earliest(record.Time.Wall(), records[i].Time)), records[i].Time
	}
	return nil
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func sum(numbers []int64) (total int64) {
	for _, n := range numbers {
		total += n
	}
	return total
}

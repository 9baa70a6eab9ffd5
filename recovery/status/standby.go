package status

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/sink"
)

const memoVersion = 1

// memo is what the API leaves on DR beside a checkpoint, so that status comes to
// the same verdict without it. Where all is as by default there is none.
type memo struct {
	Version int           `bson:"version"`
	Skew    time.Duration `bson:"skewNanos"`
	Target  time.Duration `bson:"targetNanos"`
	Delay   time.Duration `bson:"delayNanos"`
}

func memos(client *mongodb.Client) *mongo.Collection {
	return client.Database(mongodb.StateDatabase).Collection("status")
}

func readMemo(ctx context.Context, client *mongodb.Client, topic string) (memo, error) {
	m := memo{Version: memoVersion, Target: sink.Target.Get(nil)}
	err := memos(client).FindOne(ctx, bson.D{{Key: "_id", Value: topic}}).Decode(&m)
	if errors.Is(err, mongo.ErrNoDocuments) {
		return m, nil
	}
	if err == nil && m.Version > memoVersion {
		err = fmt.Errorf("%s.status comes from a newer lifeboat: upgrade this one", mongodb.StateDatabase)
	}
	return m, err
}

// standbyView is a standby as last seen. After an error, the rest is from the last good look.
type standbyView struct {
	err        error
	at         time.Time
	checkpoint sink.Checkpoint
	// moved is when the checkpoint's place last changed. A sink that keeps
	// starting again writes the checkpoint too, and by another host's clock.
	moved   time.Time
	memo    memo
	records meter
}

func (v *standbyView) note(now time.Time, next sink.Checkpoint) {
	if v.at.IsZero() {
		v.moved = earliest(next.Written, now)
	} else if next.Place != v.checkpoint.Place {
		v.moved = now
	}
	v.at, v.checkpoint = now, next
	v.records.note(now, next.Run, next.Seq, rateSpan)
}

// standbyProbe looks at one stream's checkpoint, and keeps its memo up to date.
type standbyProbe struct {
	reach  Reach
	sink   *control.Connector
	topic  string
	wanted atomic.Pointer[memo]

	client *mongodb.Client
	view   standbyView
}

func (p *standbyProbe) close() {
	if p.client != nil {
		p.client.Close()
		p.client = nil
	}
}

func (p *standbyProbe) look(ctx context.Context) standbyView {
	if p.view.err = p.read(ctx); p.view.err != nil {
		p.close()
	}
	return p.view
}

func (p *standbyProbe) read(ctx context.Context) (err error) {
	if p.client == nil {
		if p.client, err = p.reach.Mongo(ctx, p.sink); err != nil {
			return err
		}
		if p.view.memo, err = readMemo(ctx, p.client, p.topic); err != nil {
			return err
		}
	}
	checkpoint, err := sink.NewStandby(p.client, p.topic).Checkpoint(ctx)
	if err != nil {
		return err
	}
	p.view.note(time.Now(), checkpoint)
	return p.remember(ctx)
}

func (p *standbyProbe) remember(ctx context.Context) error {
	wanted, kept := p.wanted.Load(), p.view.memo
	// With no checkpoint this may not be DR at all, and nothing is written.
	if wanted == nil || p.view.checkpoint.Run == 0 ||
		wanted.Target == kept.Target && wanted.Delay == kept.Delay && (wanted.Skew-kept.Skew).Abs() < time.Second/2 {
		return nil
	}
	_, err := memos(p.client).ReplaceOne(ctx, bson.D{{Key: "_id", Value: p.topic}}, wanted, options.Replace().SetUpsert(true))
	if err == nil {
		p.view.memo = *wanted
	}
	return err
}

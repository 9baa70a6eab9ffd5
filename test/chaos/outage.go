package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/proxy"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// The backlog is more than any process may have on its heap.
const backlogDocuments, backlogDocumentBytes = 40_000, 8 << 10

// Outage runs a trial in which each hop's downstream side is away while PROD
// builds up a backlog. Then the links come back one by one, at first as a trickle,
// so that each hop can read much faster than it can write.
func (r *Rig) Outage(ctx context.Context, options Options, away time.Duration) error {
	return r.run(ctx, options, func(t *trial, ctx context.Context) error { return t.outage(ctx, away) })
}

func (t *trial) outage(ctx context.Context, away time.Duration) error {
	if err := t.firstCopy(ctx, &schedule{rand.New(rand.NewPCG(t.Seed, 2)), &deck{}, &deck{}, &deck{}}); err != nil {
		return err
	}
	hops := []link{toKafka, toKafkaDR, toMongo}
	var reconnect []func()
	for _, l := range hops {
		end := t.harm(l, &proxy.Harm{Cut: true})
		defer end()
		reconnect = append(reconnect, end)
	}
	began := time.Now()
	if err := together(func() error { return t.writeBacklog(ctx) }, func() error { return sleep(ctx, away) }); err != nil {
		return err
	}
	if err := t.readings.requireLevel(began); err != nil {
		return err
	}
	t.tally.check("outages without a growth of goroutines or connections")
	for i, l := range hops {
		t.logf("  %s is back, as a trickle", l.name)
		widen := t.harm(l, &proxy.Harm{Rate: 100_000})
		reconnect[i]()
		err := sleep(ctx, 20*time.Second)
		widen()
		if err == nil && l != toMongo {
			err = t.awaitBacklog(ctx, t.rig.backend(l.side))
		}
		if err != nil {
			return err
		}
		t.tally.fault("network: a hop's downstream side away while a backlog builds up", "streaming")
	}
	return t.requireEqual(ctx)
}

func (t *trial) writeBacklog(ctx context.Context) error {
	const perInsert = 500
	text, _ := bson.Marshal(bson.M{"text": strings.Repeat("x", backlogDocumentBytes)})
	documents := make([]bson.Raw, perInsert)
	for i := range documents {
		documents[i] = text
	}
	for range backlogDocuments / perInsert {
		if _, err := t.ledger.database.Collection("backlog").InsertMany(ctx, documents); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) awaitBacklog(ctx context.Context, at stack.Backend) error {
	return t.await(ctx, "resumes", 4*t.Resume, func() error {
		ends, err := at.TopicEnds(t.chain.Topic)
		var records int64
		for _, end := range ends {
			records += end
		}
		if records < backlogDocuments {
			err = errors.Join(err, fmt.Errorf("the topic has %d records", records))
		}
		return err
	})
}

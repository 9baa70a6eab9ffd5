package chaos

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const (
	// rpoTarget is short, so that a fault of a few seconds must already show in the status.
	rpoTarget = 3 * time.Second
	// rpoSlack allows for cluster times, which count whole seconds.
	rpoSlack = 1500 * time.Millisecond

	stateDatabase = "__lifeboat"
)

// checkpoint is what the sink itself says of DR, in the transaction that it says it of.
type checkpoint struct {
	Seq    int64
	Torn   bool
	Repair bson.Raw
	Mark   struct{ Copy bson.Raw }
}

// excused reports whether DR admits that it is no state of PROD's.
func (c *checkpoint) excused(copied *bool) bool {
	*copied = *copied || c.Seq > 0 && c.Mark.Copy == nil
	return !*copied || c.Torn || c.Repair != nil
}

// watchStates reads snapshots of DR. An error of the server's only costs a sample.
func (t *trial) watchStates(ctx context.Context) error {
	return every(ctx, 200*time.Millisecond, func(ctx context.Context) error {
		if _, err := t.readState(ctx); errors.Is(err, ErrViolation) {
			return err
		}
		return nil
	})
}

var errExcused = errors.New("DR is being copied or repaired")

func (t *trial) readState(ctx context.Context) (step int64, err error) {
	tampered := t.tampered.Load()
	err = t.DR.Client.UseSessionWithOptions(ctx, options.Session().SetSnapshot(true), func(ctx context.Context) error {
		var at checkpoint
		err := t.DR.Client.Database(stateDatabase).Collection("checkpoints").FindOne(ctx, bson.M{"_id": t.chain.Topic}).Decode(&at)
		if err != nil {
			return err
		}
		copied := t.copied.Load()
		if at.excused(&copied) {
			return errExcused
		}
		t.copied.Store(true)
		step, err = t.ledger.judge(ctx, t.standby())
		return err
	})
	if tampered || t.tampered.Load() {
		return step, errExcused
	}
	if err == nil {
		t.seen.Store(step)
		t.tally.check("states of DR held against the history")
	}
	return step, err
}

// change is an event of DR's own change stream.
type change struct {
	NS           struct{ Coll string }
	FullDocument bson.Raw `bson:"fullDocument"`
	Description  struct {
		Updated row `bson:"updatedFields"`
	} `bson:"updateDescription"`
}

// onceJudge follows every write that lands on DR, so nothing hides between two samples.
type onceJudge struct {
	copied, excused bool
	// step and entry are the last that were seen, or zero after an excuse.
	step, entry int64
}

func (j *onceJudge) take(c *change) error {
	switch {
	case c.NS.Coll == "checkpoints":
		var at checkpoint
		err := bson.Unmarshal(c.FullDocument, &at)
		j.excused = at.excused(&j.copied)
		return err
	case j.excused:
		j.step, j.entry = 0, 0
	case c.NS.Coll == head:
		step := c.Description.Updated.Count
		if step <= j.step {
			return violation("once", "DR went from step %d of the ledger back to step %d", j.step, step)
		}
		j.step = step
	default:
		entry, due := c.FullDocument.Lookup("_id").AsInt64(), j.entry+1
		for !hasEntry(due) {
			due++
		}
		if j.entry != 0 && entry != due {
			return violation("once", "DR got entry %d of the ledger after entry %d, where %d was due", entry, j.entry, due)
		}
		j.entry = entry
	}
	return nil
}

func (t *trial) watchWrites(ctx context.Context) error {
	database := t.standby().Name()
	pipeline := bson.A{bson.M{"$match": bson.M{"$or": bson.A{
		bson.M{"ns.db": stateDatabase, "ns.coll": "checkpoints", "operationType": "replace", "documentKey._id": t.chain.Topic},
		bson.M{"ns.db": database, "ns.coll": head, "operationType": "update"},
		bson.M{"ns.db": database, "ns.coll": entries, "operationType": "insert"},
	}}}}
	judge, from := onceJudge{excused: true}, options.ChangeStream()
	return every(ctx, 100*time.Millisecond, func(ctx context.Context) error {
		stream, err := t.DR.Client.Watch(ctx, pipeline, from)
		if err != nil {
			return nil // DR is away, and the next try goes on from the same place.
		}
		defer stream.Close(ctx)
		for stream.Next(ctx) {
			var c change
			if err := errors.Join(stream.Decode(&c), judge.take(&c)); err != nil {
				return err
			}
			if from.SetResumeAfter(stream.ResumeToken()); !judge.excused && c.NS.Coll != "checkpoints" {
				t.tally.check("writes on DR seen in order and once")
			}
		}
		return nil
	})
}

// watchStatus holds what status says against the oldest acknowledged step that DR
// lacks. DR is read after the answer, which can only be in the status's favour.
func (t *trial) watchStatus(ctx context.Context) error {
	return every(ctx, 500*time.Millisecond, func(ctx context.Context) error {
		var said struct {
			Healthy bool
			State   string
			RPO     *float64 `json:"rpo_seconds"`
		}
		asked := time.Now()
		err := t.DR.API.Call(ctx, http.MethodGet, "/status?target="+rpoTarget.String(), nil, &said)
		if err != nil || said.RPO == nil && !said.Healthy {
			return nil //nolint:nilerr // No answer is no lie.
		}
		if said.RPO == nil {
			return violation("loud", "status says healthy, and gives no RPO")
		}
		held, err := stepIn(ctx, t.standby())
		if errors.Is(err, mongo.ErrNoDocuments) && said.Healthy {
			return violation("loud", "status says healthy, and DR has no ledger")
		}
		if err != nil {
			return nil //nolint:nilerr // DR cannot be asked.
		}
		t.tally.check("answers of status held against the true RPO")
		lacking, _ := t.ledger.recorded(held + 1)
		if lacking.acknowledged.IsZero() || !said.Healthy && (!t.copied.Load() || t.stoppable.Load()) {
			return nil
		}
		if truth := asked.Sub(lacking.acknowledged); truth.Seconds() > *said.RPO+rpoSlack.Seconds() || said.Healthy && truth > rpoTarget+rpoSlack {
			return violation("loud", "status says %s with an RPO of %.1f s, and DR has lacked step %d for %.1f s", said.State, *said.RPO, held+1, truth.Seconds())
		}
		return nil
	})
}

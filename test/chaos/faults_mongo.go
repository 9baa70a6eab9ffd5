package chaos

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/test/proxy"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

func mongoFaults() []fault {
	const shuttingDown, notPrimary, steppedDown, interrupted = 91, 10107, 189, 11602
	fail := func(name string, s side, how func(*rand.Rand) bson.M) fault {
		return fault{name: "MongoDB: " + name, target: "MongoDB " + s.String(), inject: func(ctx context.Context, t *trial, dice *rand.Rand) error {
			return t.failCommands(ctx, s, dice, how(dice))
		}}
	}
	unknown := func(commands ...string) func(*rand.Rand) bson.M {
		return func(*rand.Rand) bson.M {
			return bson.M{"failCommands": commands, "writeConcernError": bson.M{"code": shuttingDown, "errmsg": "injected"}}
		}
	}
	refuse := func(commands ...string) func(*rand.Rand) bson.M {
		return func(dice *rand.Rand) bson.M {
			return bson.M{"failCommands": commands, "errorCode": pick(dice, shuttingDown, notPrimary, steppedDown, interrupted)}
		}
	}
	return slices.Concat([]fault{
		fail("a commit's outcome is unknown", dr, unknown("commitTransaction")),
		fail("the outcome of DDL or a write is unknown", dr, unknown("create", "drop", "renameCollection", "createIndexes", "dropIndexes", "collMod", "insert")),
		fail("commands fail as in an election", dr, refuse("commitTransaction", "update", "insert", "delete", "listCollections", "create")),
		fail("commands fail as in an election", prod, refuse("getMore", "aggregate", "find", "listCollections", "listIndexes")),
		{name: "MongoDB: PROD's oplog rolls over", cost: damaging, target: "MongoDB PROD", stops: []string{"source.history_lost", "sink.gap"}, inject: rollOplog},
		{name: "MongoDB: somebody writes to the standby", cost: damaging, target: "MongoDB DR", stops: []string{"sink.diverged"}, inject: tamper},
	},
		onBothSides("MongoDB", fault{name: "MongoDB: stepdown", three: true}, func(ctx context.Context, t *trial, s side, _ *rand.Rand) error {
			primary, err := t.primary(ctx, s)
			return cmp.Or(err, t.rig.backend(s).Mongo.Elect(ctx, primary))
		}),
		onBothSides("MongoDB", fault{name: "MongoDB: SIGKILL of the primary", cost: slow, three: true}, func(ctx context.Context, t *trial, s side, _ *rand.Rand) error {
			primary, err := t.primary(ctx, s)
			if err != nil {
				return err
			}
			t.rig.backend(s).Mongo.Members[primary].Kill()
			return t.replace(ctx, s, primary)
		}),
		onBothSides("MongoDB", fault{name: "MongoDB: rollback", cost: slow, three: true}, rollBack),
	)
}

func (t *trial) primary(ctx context.Context, s side) (index int, err error) {
	err = stack.Await(ctx, func() error {
		if index = t.rig.backend(s).Mongo.Primary(ctx); index < 0 {
			return errors.New("there is no primary")
		}
		return nil
	})
	return index, err
}

// admin runs a command on one member, past its proxy.
func (t *trial) admin(ctx context.Context, s side, member int, command ...bson.E) (bson.Raw, error) {
	client, err := mongo.Connect(options.Client().SetHosts(t.rig.backend(s).Mongo.Addresses[member : member+1]).SetDirect(true))
	if err != nil {
		return nil, err
	}
	defer client.Disconnect(ctx)
	return client.Database("admin").RunCommand(ctx, bson.D(command)).Raw()
}

// failPoint sets one, and says how often it has fired so far.
func (t *trial) failPoint(ctx context.Context, s side, member int, name string, mode any, data bson.M) (int64, error) {
	reply, err := t.admin(ctx, s, member, bson.E{Key: "configureFailPoint", Value: name}, bson.E{Key: "mode", Value: mode}, bson.E{Key: "data", Value: data})
	fired, _ := reply.Lookup("count").AsInt64OK()
	return fired, err
}

func (t *trial) failCommands(ctx context.Context, s side, dice *rand.Rand, how bson.M) error {
	primary, err := t.primary(ctx, s)
	if err != nil {
		return err
	}
	how["appName"] = mongoClient
	// The driver hides one failure by trying again.
	before, err := t.failPoint(ctx, s, primary, "failCommand", bson.M{"times": 2 + dice.IntN(3)}, how)
	// The count below tells whether this wait was in vain.
	_, _ = t.admin(ctx, s, primary, bson.E{Key: "waitForFailPoint", Value: "failCommand"},
		bson.E{Key: "timesEntered", Value: before + 1}, bson.E{Key: "maxTimeMS", Value: lieInWait.Milliseconds()})
	err = errors.Join(err, sleep(ctx, time.Second))
	after, offErr := t.failPoint(ctx, s, primary, "failCommand", "off", bson.M{})
	if err = errors.Join(err, offErr); err == nil && after == before {
		return errMissed
	}
	return err
}

// replace elects another primary in place of a dead one, and brings that back as a secondary.
func (t *trial) replace(ctx context.Context, s side, dead int) error {
	set := t.rig.backend(s).Mongo
	if err := errors.Join(set.Elect(ctx, dead), set.Members[dead].Start(ctx)); err != nil {
		return err
	}
	return stack.Await(ctx, func() error {
		reply, err := t.admin(ctx, s, dead, bson.E{Key: "hello", Value: 1})
		if follows, _ := reply.Lookup("secondary").BooleanOK(); err == nil && !follows && set.Primary(ctx) != dead {
			return errors.New("the old primary is not back in the set")
		}
		return err
	})
}

// rollBack kills a primary that has writes which no other member has.
func rollBack(ctx context.Context, t *trial, s side, _ *rand.Rand) error {
	primary, err := t.primary(ctx, s)
	if err != nil {
		return err
	}
	replicate := func(mode string) {
		for member := range t.rig.backend(s).Mongo.Members {
			if member != primary {
				_, failure := t.failPoint(ctx, s, member, "stopReplProducer", mode, bson.M{})
				err = errors.Join(err, failure)
			}
		}
	}
	replicate("alwaysOn")
	err = errors.Join(err, sleep(ctx, 2*time.Second))
	hello, _ := t.admin(ctx, s, primary, bson.E{Key: "hello", Value: 1})
	t.rig.backend(s).Mongo.Members[primary].Kill()
	replicate("off")
	err = errors.Join(err, t.replace(ctx, s, primary))
	if err == nil && hello.Lookup("lastWrite", "opTime").Equal(hello.Lookup("lastWrite", "majorityOpTime")) {
		return errMissed
	}
	return err
}

// rollOplog keeps the source away until every member has dropped what it needs next.
func rollOplog(ctx context.Context, t *trial, _ *rand.Rand) error {
	defer t.harm(fromMongo, &proxy.Harm{Cut: true})()
	onAll := func(command ...bson.E) (err error) {
		for member := range t.Prod.Mongo.Members {
			_, failure := t.admin(ctx, prod, member, command...)
			err = errors.Join(err, failure)
		}
		return err
	}
	retain := func(hours float64) error {
		return onAll(bson.E{Key: "replSetResizeOplog", Value: 1}, bson.E{Key: "minRetentionHours", Value: hours})
	}
	if err := errors.Join(sleep(ctx, time.Second), retain(0)); err != nil {
		return err
	}
	cut, filler := uint32(time.Now().Unix()), t.Prod.Client.Database("filler").Collection("filler")
	err := stack.Await(ctx, func() error {
		_, err := filler.InsertOne(ctx, bson.M{"text": strings.Repeat("x", oplogMB<<20/4)})
		var oldest struct{ TS bson.Timestamp }
		// The server keeps the oplog since its last checkpoint.
		err = cmp.Or(err, onAll(bson.E{Key: "fsync", Value: 1}), t.Prod.Client.Database("local").Collection("oplog.rs").FindOne(ctx, bson.D{}).Decode(&oldest))
		if err == nil && oldest.TS.T <= cut {
			err = errors.New("the oplog has not rolled over")
		}
		return err
	})
	return errors.Join(err, retain(1), filler.Drop(ctx))
}

// defacement changes a field that PROD never writes again, which only a verification can find.
var defacement = fault{name: "MongoDB: somebody changes the standby unnoticed", target: "MongoDB DR",
	inject: func(ctx context.Context, t *trial, dice *rand.Rand) error {
		victim, some := t.standby().Collection(pick(dice, left, right)), bson.M{"_id": bson.M{"$mod": bson.A{7, dice.IntN(7)}}}
		result, err := victim.UpdateMany(ctx, some, bson.M{"$set": bson.M{"padding": "defaced"}})
		if err == nil && result.ModifiedCount == 0 {
			return errMissed
		}
		return err
	},
}

// tamper deletes cells that PROD will soon update.
func tamper(ctx context.Context, t *trial, dice *rand.Rand) error {
	t.tampered.Store(true)
	victim := t.standby().Collection(pick(dice, left, right))
	if _, err := victim.DeleteMany(ctx, bson.M{"_id": bson.M{"$mod": bson.A{2, dice.IntN(2)}}}); err != nil {
		return err
	}
	return t.await(ctx, "loud", t.Resume, func() error {
		if t.stopped(ctx) == nil {
			return errors.New("the sink goes on over missing documents")
		}
		return nil
	})
}

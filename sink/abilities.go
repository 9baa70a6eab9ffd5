package sink

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// abilities are what DR takes of the options that not every server has.
type abilities struct {
	// keepsEmptyTimestamps: a top-level Timestamp(0, 0) need not turn into the present time.
	keepsEmptyTimestamps bool
	appliesDiffs         bool
	// guards: a command can name its collection's UUID.
	guards  bool
	sharded bool
	// judgesBuckets: the validation of a time series cannot be bypassed.
	judgesBuckets bool
	// bulkWrites: one command can write to many collections, with all of the above.
	bulkWrites bool
	// pen, which only a replica set has, fences the writes that cannot join a transaction.
	pen *mongodb.Pen
}

// probe tries each option in a write that matches nothing.
func probe(ctx context.Context, client *mongodb.Client) (can abilities, err error) {
	runs := func(database string, command bson.D) bool {
		_, answer := client.Run(ctx, database, command)
		if answer != nil && !mongodb.Refused(answer) {
			err = answer
		}
		return answer == nil || mongodb.HasCode(answer, mongodb.CodeCollectionUUIDMismatch)
	}
	nothing := bson.D{{Key: "_id", Value: nil}}
	takes := func(update any, options ...bson.E) bool {
		statement := bson.D{{Key: "q", Value: nothing}, {Key: "u", Value: update}}
		return runs(mongodb.StateDatabase, append(bson.D{{Key: "update", Value: "checkpoints"}, {Key: "updates", Value: bson.A{statement}}}, options...))
	}
	noChange := bson.D{{Key: "oplogUpdate", Value: bson.D{{Key: "$v", Value: 2}, {Key: "diff", Value: bson.D{}}}}}
	can.sharded, can.judgesBuckets = client.Sharded, client.WireVersion > mongodb.Wire80
	can.keepsEmptyTimestamps = takes(bson.D{}, bson.E{Key: "bypassEmptyTsReplacement", Value: true})
	can.appliesDiffs = takes(bson.A{bson.D{{Key: "$_internalApplyOplogUpdate", Value: noChange}}})
	can.guards = takes(bson.D{}, bson.E{Key: "collectionUUID", Value: mongodb.UUID{1}})
	if can.guards && can.keepsEmptyTimestamps && !can.sharded && client.WireVersion >= mongodb.Wire80 {
		can.bulkWrites = runs("admin", bson.D{
			{Key: "bulkWrite", Value: 1}, {Key: "bypassEmptyTsReplacement", Value: true},
			{Key: "ops", Value: bson.A{bson.D{{Key: "delete", Value: 0}, {Key: "filter", Value: nothing}}}},
			{Key: "nsInfo", Value: bson.A{bson.D{{Key: "ns", Value: mongodb.StateDatabase + ".checkpoints"}}}},
		})
	}
	return can, err
}

// caveats adds what DR gives up to what PROD does, so that status shows both.
func (a *applier) caveats(ofSource []string) []string {
	caveats := slices.Clip(ofSource)
	if !a.planner.appliesDiffs {
		caveats = append(caveats, "DR refuses $_internalApplyOplogUpdate: the sink reads each updated document and writes it back whole, which is as exact but slower")
	}
	if !a.planner.guards {
		caveats = append(caveats, "DR refuses collectionUUID: the sink may not notice a collection that someone drops or replaces on DR, and a superseded sink's last DDL is not fenced")
	}
	if a.checkpoint.KeptAccounts != "" {
		caveats = append(caveats, "DR keeps its own version of these, which lifeboat did not make or logs in by: "+a.checkpoint.KeptAccounts)
	}
	return caveats
}

package fidelity

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

// largest is a document of exactly 16 MB.
func largest(t *testing.T, id any, field string) bson.D {
	document := bson.D{{Key: "_id", Value: id}, {Key: "n", Value: 0}, {Key: field, Value: []byte{}}}
	empty, err := bson.Marshal(document)
	require.NoError(t, err)
	document[2].Value = noise(16<<20 - len(empty))
	return document
}

func TestDocumentsOf16MBAndEventsBeyondArrive(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	ctx, big := t.Context(), r.prod.Collection("big")
	succeeds := func(_ any, err error) { t.Helper(); require.NoError(t, err) }
	// An event repeats its _id, also in hex, so these are past 16 MB.
	wide := strings.Repeat("k", 4<<10)
	succeeds(big.InsertOne(ctx, largest(t, wide+"copied", "data")))
	r.Create()
	r.awaitApplied()
	r.RequireEqual()

	succeeds(big.InsertOne(ctx, largest(t, wide, "data")))
	succeeds(big.ReplaceOne(ctx, bson.M{"_id": wide + "copied"}, largest(t, wide+"copied", "other")))
	succeeds(big.UpdateByID(ctx, wide, bson.M{"$inc": bson.M{"n": 1}}))
	r.awaitApplied()
	r.RequireEqual()

	// The source resumes just after such an event.
	succeeds(big.UpdateByID(ctx, wide, bson.M{"$set": bson.M{"data": largest(t, wide, "data")[2].Value}}))
	r.awaitCaptured()
	r.kill(stack.Source)
	succeeds(big.DeleteOne(ctx, bson.M{"_id": wide + "copied"}))
	r.awaitApplied()
	r.RequireEqual()
}

func TestEventThatPRODCannotSendStopsByName(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	r.Create()
	r.awaitApplied()
	_, err := r.prod.Collection("big").InsertOne(t.Context(), largest(t, strings.Repeat("k", 8<<10), "data"))
	require.NoError(t, err)
	r.fill("small", 1, 1)
	require.Contains(t, r.RequireFault(r.Chain.Source, "source.unsupported"), r.prod.Name()+".big")

	// The copy that follows an exclusion has no such limit.
	for _, excluded := range []string{"*.big", ""} {
		r.Chain.Source.Config["namespaces.exclude"] = excluded
		r.reviveSource()
		r.awaitApplied()
	}
	r.RequireEqual()
}

func TestSlowHugeIDsBoundRangesAndNameChanges(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	ctx, keyed := t.Context(), r.prod.Collection("keyed")
	insert := func(prefix string, size int) {
		_, err := keyed.InsertOne(ctx, bson.D{{Key: "_id", Value: prefix + strings.Repeat("k", size)}})
		require.NoError(t, err)
	}
	for i, size := range []int{10, 5000, 900 << 10, 3 << 20, 10} {
		insert(fmt.Sprint(i), size)
	}
	r.Create()
	r.RequireEqual()
	insert("new", 3<<20)
	r.run(r.prod, `{"update": "keyed", "updates": [{"q": {}, "u": {"$set": {"n": 1}}, "multi": true}]}`,
		`{"delete": "keyed", "deletes": [{"q": {"_id": {"$gt": "3", "$lt": "4"}}, "limit": 1}]}`)
	r.awaitApplied()
	r.RequireEqual()
}

func TestSlowTransactionAndUpdateManyArriveInBoundedMemory(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	r.Create()
	r.awaitApplied()
	r.changeInBulk("bulk", 40_000)
	r.RequireEqual()
	r.workerPeaks()
}

// changeInBulk inserts documents in one transaction, and then updates them with one command.
func (r *rig) changeInBulk(name string, count int) {
	ctx := r.t.Context()
	require.NoError(r.t, r.prod.CreateCollection(ctx, name))
	session, err := r.Prod.Client.StartSession()
	require.NoError(r.t, err)
	defer session.EndSession(ctx)
	_, err = session.WithTransaction(ctx, func(ctx context.Context) (any, error) {
		return nil, insertNumbered(ctx, r.prod.Collection(name), count, 200)
	})
	require.NoError(r.t, err)
	r.awaitApplied()
	_, err = r.prod.Collection(name).UpdateMany(ctx, bson.D{}, bson.M{"$inc": bson.M{"n": 1}})
	require.NoError(r.t, err)
	r.awaitApplied()
}

// workerPeaks gives the most megabytes that each worker has had resident, and bounds them.
func (r *rig) workerPeaks() map[string]int {
	const ceiling = 512
	peaks := map[string]int{}
	for _, name := range []string{stack.Source, stack.Mirror, stack.Sink} {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.Process(name).PID()))
		require.NoError(r.t, err)
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		var kilobytes int
		_, err = fmt.Sscan(rest, &kilobytes)
		require.NoError(r.t, err)
		peaks[name] = kilobytes >> 10
		require.Less(r.t, peaks[name], ceiling, name)
	}
	r.t.Log("peak MB:", peaks)
	return peaks
}

func (r *rig) kill(worker string) {
	r.Process(worker).Kill()
	require.NoError(r.t, r.Process(worker).Start(r.t.Context()))
}

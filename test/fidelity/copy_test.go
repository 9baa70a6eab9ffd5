package fidelity

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/source"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

const rateKey = "copy.max.bytes.per.second"

// profile starts to count what the source reads.
func (r *rig) profile() {
	r.run(r.prod, `{"create": "system.profile", "capped": true, "size": 20000000}`, `{"profile": 2}`)
}

func (r *rig) documentsRead(name string) (total int) {
	var reads []struct{ NReturned int }
	cursor, err := r.prod.Collection("system.profile").Find(r.t.Context(), bson.M{"appName": "lifeboat", "ns": r.prod.Name() + "." + name})
	require.NoError(r.t, err)
	require.NoError(r.t, cursor.All(r.t.Context(), &reads))
	for _, read := range reads {
		total += read.NReturned
	}
	return total
}

func TestCopyKeepsItsRateReportsProgressAndResumesAtTheLastRange(t *testing.T) {
	t.Parallel()
	const documents, size = 20_000, 170
	r := newRig(t, stacktest.Options{})
	r.fill("slow", documents, size)
	r.profile()
	r.Chain.Source.Config[rateKey] = "700000"
	began := time.Now()
	r.Create()

	progress := r.awaitSource("half is copied", func(p source.Progress) bool { return p.Copy != nil && p.Copy.Documents > documents/2 }).Copy
	r.kill(stack.Source)
	require.InEpsilon(t, documents*(size+32), progress.TotalBytes, 0.05)
	require.InEpsilon(t, progress.Documents*(size+32), progress.Bytes, 0.05)
	require.Equal(t, 1, progress.TotalCollections)
	require.Positive(t, progress.SecondsLeft)

	r.awaitApplied()
	require.Greater(t, time.Since(began), 5*time.Second, "4 MB at 0.7 MB a second")
	r.RequireEqual()
	require.InDelta(t, documents, r.documentsRead("slow"), documents/4)
}

func TestSlowCopyOutlastsTheOplogWindow(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{OwnMongo: &servers.MongoOptions{OplogMB: 5}})
	r.fill("slow", 100, 20_000)
	r.Chain.Source.Config[rateKey] = "2000"
	r.Create()
	began := r.awaitSource("the copy has begun", func(p source.Progress) bool { return p.Copy != nil && p.Copy.Documents > 0 }).Position.Time

	for oldest := mongodb.Time(0); oldest <= began; {
		_, err := r.prod.Collection("slow").UpdateMany(t.Context(), bson.D{}, bson.M{"$set": bson.M{"data": noise(20_000)}})
		require.NoError(t, err)
		written := r.now()
		r.awaitSource("the copy goes on past the update", func(p source.Progress) bool { return p.Copy != nil && p.Position.Time >= written })
		// The server keeps the oplog since its last checkpoint.
		r.run(admin(r.prod), `{"fsync": 1}`)
		oldest, err = (&mongodb.Client{Client: r.Prod.Client}).OplogFrom(t.Context(), 0)
		require.NoError(t, err)
	}
	r.Chain.Source.Config[rateKey] = "0"
	require.NoError(t, r.Chain.Source.Put(t.Context()))
	r.RequireEqual()
}

func TestWideningTheFilterCopiesOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	r.fill("old", 100, 10)
	r.fill("new", 200, 10)
	r.run(r.prod, `{"create": "view", "viewOn": "new", "pipeline": []}`)
	r.profile()
	whole := r.Chain.Source.Config["namespaces.include"]
	r.Chain.Source.Config["namespaces.include"] = r.prod.Name() + ".old"
	r.Create()
	r.awaitApplied()
	require.Zero(t, r.count(r.dr, "new"))

	r.Chain.Source.Config["namespaces.include"] = whole
	require.NoError(t, r.Chain.Source.Put(t.Context()))
	r.RequireEqual()
	require.Equal(t, []int{100, 200}, []int{r.documentsRead("old"), r.documentsRead("new")})
}

func TestAdoptsARestoredBackupWithoutACopy(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	backup := []string{
		`{"insert": "kept", "documents": [{"_id": 1}, {"_id": 2}]}`,
		`{"createIndexes": "expiring", "indexes": [{"key": {"at": 1}, "name": "ttl", "expireAfterSeconds": 9}]}`,
		`{"create": "log", "capped": true, "size": 4096, "max": 1}`,
		`{"create": "series", "timeseries": {"timeField": "at"}, "expireAfterSeconds": 9}`,
		`{"create": "tagged", "timeseries": {"timeField": "at", "metaField": "m"}}`,
		`{"createIndexes": "tagged", "indexes": [{"key": {"at": 1}, "name": "ttl", "expireAfterSeconds": 9, "partialFilterExpression": {"m": 1}}]}`,
		`{"create": "view", "viewOn": "kept", "pipeline": []}`,
		`{"insert": "log", "documents": [{"_id": 1}]}`,
	}
	r.run(r.prod, backup...)
	r.run(r.dr, backup...)
	r.Chain.Source.Config["start.at"] = r.now().String()
	r.Chain.Sink.Config["adopt.at"] = r.Chain.Source.Config["start.at"]
	r.run(r.prod, `{"delete": "kept", "deletes": [{"q": {"_id": 1}, "limit": 1}]}`, `{"insert": "log", "documents": [{"_id": 2}]}`, `{"drop": "view"}`)
	r.profile()
	r.Create()
	r.Compare.Include = func(database, name string) bool { return database == r.prod.Name() && name != "expiring" }
	r.awaitApplied()
	r.RequireEqual()
	require.Zero(t, r.documentsRead("kept"))
	require.True(t, r.checkpoint().Unverified)

	// An adopted index keeps a TTL, since taking it off would mean building it again.
	indexes, err := r.dr.Collection("expiring").Indexes().ListSpecifications(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, math.MaxInt32, *indexes[1].ExpireAfterSeconds)
}

func TestRefusesABackupFromBeforeTheStream(t *testing.T) {
	t.Parallel()
	r := newRig(t, stacktest.Options{})
	r.Chain.Sink.Config["adopt.at"] = r.now().String()
	r.fill("missed", 1, 1)
	r.Chain.Source.Config["start.at"] = r.now().String()
	r.Create()
	r.RequireFault(r.Chain.Sink, "sink.backup_too_old")
}

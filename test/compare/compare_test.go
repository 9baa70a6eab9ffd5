package compare_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/test/compare"
	"github.com/lifeboat-dr/lifeboat/test/servers"
)

func insert(documents string) string { return `{"insert":"c","documents":[` + documents + `]}` }

func index(spec string) string {
	return `{"createIndexes":"c","indexes":[{"name":"i",` + spec + `}]}`
}

func ttl(seconds int) string {
	return index(fmt.Sprintf(`"key":{"at":1},"expireAfterSeconds":%d`, seconds))
}

const (
	plain   = `{"create":"c"}`
	capped  = `{"create":"c","capped":true,"size":4096}`
	series  = `{"create":"c","timeseries":{"timeField":"at"}}`
	longest = 2147483647
)

var cases = []struct {
	name           string
	both, prod, dr string
	ttl            compare.TTL
	want           string
}{
	{name: "equal in another order", prod: insert(`{"_id":1},{"_id":2}`), dr: insert(`{"_id":2},{"_id":1}`)},
	{name: "missing collection", prod: plain, want: "only on PROD"},
	{name: "extra collection", dr: plain, want: "only on DR"},
	{name: "missing document", both: insert(`{"_id":1}`), prod: insert(`{"_id":2}`), want: "document 2"},
	{name: "extra document", both: insert(`{"_id":1}`), dr: insert(`{"_id":2}`), want: "document 2"},
	{name: "field order", prod: insert(`{"_id":1,"a":1,"b":1}`), dr: insert(`{"_id":1,"b":1,"a":1}`), want: "document 1"},
	{name: "number type", prod: insert(`{"_id":1}`), dr: insert(`{"_id":{"$numberLong":"1"}}`), want: "document 1"},
	{name: "capped order", both: capped, prod: insert(`{"_id":1},{"_id":2}`), dr: insert(`{"_id":2},{"_id":1}`), want: "document 1"},
	{name: "time series", both: series, prod: insert(`{"at":{"$date":"2020-01-01T00:00:00Z"}}`), want: "document 1"},
	{name: "option", prod: capped, dr: plain, want: "option capped is only on PROD"},
	{name: "view for collection", prod: plain, dr: `{"create":"c","viewOn":"a"}`, want: "a view on DR"},
	{name: "view definition", prod: `{"create":"c","viewOn":"a"}`, dr: `{"create":"c","viewOn":"b"}`, want: "option viewOn"},
	{name: "missing index", both: plain, prod: index(`"key":{"a":1}`), want: "index i is only on PROD"},
	{name: "index key order", prod: index(`"key":{"a":1,"b":1}`), dr: index(`"key":{"b":1,"a":1}`), want: "index i: key"},
	{name: "index option", prod: index(`"key":{"a":1},"unique":true`), dr: index(`"key":{"a":1}`), want: "unique is only on PROD"},
	{name: "TTL may be parked", prod: ttl(60), dr: index(`"key":{"at":1}`)},
	{name: "longest TTL is not parked", prod: ttl(60), dr: ttl(longest), want: "expireAfterSeconds"},
	{name: "TTL only on DR", prod: index(`"key":{"at":1}`), dr: ttl(60), want: "expireAfterSeconds is only on DR"},
	{name: "TTL may be live", both: ttl(60)},
	{name: "TTL of another length", prod: ttl(60), dr: ttl(61), want: "expireAfterSeconds"},
	{name: "TTL must be parked", both: ttl(60), ttl: compare.TTLParked, want: "expireAfterSeconds"},
	{name: "TTL must be restored", prod: ttl(60), dr: index(`"key":{"at":1}`), ttl: compare.TTLRestored, want: "expireAfterSeconds"},
}

func TestDeployments(t *testing.T) {
	prod, dr := startMongo(t), startMongo(t)
	run(t, dr.Database("__lifeboat"), insert(`{"_id":"checkpoint"}`))
	_, err := compare.Deployments(t.Context(), prod, dr, compare.Options{})
	require.NoError(t, err, "the sink's own database is no difference")

	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			name := fmt.Sprint("case", i)
			run(t, prod.Database(name), c.both, c.prod)
			run(t, dr.Database(name), c.both, c.dr)
			summary, err := compare.Deployments(t.Context(), prod, dr, compare.Options{
				TTL:     c.ttl,
				Include: func(database, _ string) bool { return database == name },
			})
			if c.want == "" {
				require.NoError(t, err)
				require.EqualValues(t, 1, summary.Collections)
				return
			}
			require.ErrorAs(t, err, new(*compare.DifferenceError))
			require.ErrorContains(t, err, c.want)
		})
	}
}

func startMongo(t *testing.T) *mongo.Client {
	set, err := servers.StartMongo(t.Context(), t.TempDir(), servers.MongoOptions{})
	require.NoError(t, err)
	t.Cleanup(set.Stop)
	client, err := mongo.Connect(options.Client().ApplyURI(set.URI))
	require.NoError(t, err)
	t.Cleanup(func() { client.Disconnect(t.Context()) })
	return client
}

func run(t *testing.T, database *mongo.Database, commands ...string) {
	for _, text := range commands {
		if text != "" {
			var command bson.D
			require.NoError(t, bson.UnmarshalExtJSON([]byte(text), false, &command))
			require.NoError(t, database.RunCommand(t.Context(), command).Err())
		}
	}
}

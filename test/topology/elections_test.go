package topology

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

// profileSecondaries starts to count lifeboat's reads of a collection on PROD's secondaries.
func (p pipeline) profileSecondaries(collection *mongo.Collection) (count func() int64) {
	var databases []*mongo.Database
	for _, address := range p.Prod.Mongo.Addresses[1:] {
		client, err := mongo.Connect(options.Client().SetHosts([]string{address}).SetDirect(true))
		p.must(err)
		p.t.Cleanup(func() { client.Disconnect(p.t.Context()) })
		database := client.Database(collection.Database().Name())
		p.must(database.RunCommand(p.t.Context(), doc("profile", 2)).Err())
		databases = append(databases, database)
	}
	return func() (total int64) {
		for _, database := range databases {
			reads, err := database.Collection("system.profile").CountDocuments(p.t.Context(), doc("appName", "lifeboat", "command.find", collection.Name()))
			p.must(err)
			p.must(database.RunCommand(p.t.Context(), doc("profile", 0)).Err())
			total += reads
		}
		return total
	}
}

func TestElectionsOnEitherSideLoseNothing(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, servers.MongoOptions{Members: 3}, servers.MongoOptions{Members: 3})
	collection := p.fill("depot", "parcels")
	writes := p.startLoad(collection)
	upset := func() {
		for _, set := range []*servers.Mongo{p.Prod.Mongo, p.DR.Mongo} {
			p.must(set.Elect(t.Context(), set.Primary(t.Context())))
			writes.more()
			primary := set.Primary(t.Context())
			require.NotEqual(t, -1, primary)
			set.Members[primary].Kill()
			p.must(set.Elect(t.Context(), primary))
			writes.more()
			p.must(set.Members[primary].Start(t.Context()))
		}
	}

	p.Chain.Source.Config["copy.read.preference"] = "secondary"
	readsOfSecondaries := p.profileSecondaries(collection)
	p.slowCopy(collection)
	require.Positive(t, readsOfSecondaries())
	copied := p.uuid(p.onDR(collection))
	upset()
	p.hurryCopy()
	writes.finish()

	writes = p.startLoad(collection)
	upset()
	writes.finish()
	require.Equal(t, copied, p.uuid(p.onDR(collection)), "the copy began again")
}

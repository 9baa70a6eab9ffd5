package install

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

func passwordOf(t *testing.T, uri string) string {
	t.Helper()
	parsed, err := url.Parse(uri)
	require.NoError(t, err)
	password, _ := parsed.User.Password()
	require.NotEmpty(t, password)
	return password
}

func TestSetupGetsAUserPastEachMistake(t *testing.T) {
	t.Parallel()
	s := newShell(t, installed(t))
	on, id := stacktest.Bare(t, stacktest.Options{OwnMongo: &servers.MongoOptions{Secure: true}})
	address, password, wrong := freeAddress(t), passwordOf(t, on.Prod.Mongo.URI), "mistyped-password"
	mistyped := strings.Replace(on.Prod.Mongo.URI, password, wrong, 1)
	s.export("LIFEBOAT_DR="+address, "LIFEBOAT_STREAM="+id, "LIFEBOAT_PROD_MONGO="+on.Prod.Mongo.URI, "LIFEBOAT_DR_MONGO="+on.DR.Mongo.URI)
	var transcript strings.Builder
	setup := func(wantCode int, want string, args ...string) {
		t.Helper()
		output, code := s.exec(append([]string{"lifeboat", "setup"}, args...)...)
		t.Log(args, "\n", output)
		transcript.WriteString(output)
		require.Regexp(t, want, output)
		require.Equal(t, wantCode, code)
	}
	shop := openShop(t, on, "shop")
	require.NoError(t, shop.Write(t.Context(), workload.Inserts, 4000))

	setup(1, "start `lifeboat standalone`", "--patience", "1ms")
	process := s.start("lifeboat", "standalone", "--bootstrap-servers", on.Prod.Kafka.Bootstrap, "--listen", address, "--group-id", id)
	s.write("typo", "overwrite.exsting=true\n")
	s.write("name", "name=other\n")
	setup(1, "give both connection strings", "--dr-mongo", " ")
	setup(1, "unknown command", on.Prod.Mongo.URI)
	setup(1, "not a valid MongoDB connection string", "--dr-mongo", "mongodb://ann:"+wrong+"@/@")
	setup(1, "the same connection string", "--dr-mongo", on.Prod.Mongo.URI)
	setup(1, "overwrite.existing", "--sink-config", "typo")
	setup(1, "leave it out of the file", "--source-config", "name")
	setup(1, "no mirror to configure", "--prod-kafka", on.Prod.Kafka.Bootstrap)
	api := &stack.API{URL: "http://" + address}
	var names []string
	require.NoError(t, api.Call(t.Context(), http.MethodGet, "/connectors", nil, &names))
	require.Empty(t, names, "a refusal creates nothing")

	// At this rate the copy takes over an hour.
	s.write("slow", "\ufeffcopy.max.bytes.per.second = 1000 \r\n")
	setup(0, "(?s)Created.*Created", "--prod-mongo", mistyped, "--source-config", "slow", "--no-wait")
	s.await("sh", "-c", `curl -sS "$0" | grep -i 'auth'`, api.URL+"/connectors/"+id+"/status")
	setup(2, "(?is)auth.*--update", "--prod-mongo", mistyped, "--patience", "100ms")
	following := s.start("lifeboat", "setup", "--update")
	s.await("grep", "-E", "^ +DR is not whole until the copy ends: . of 4 collections", following.LogPath())
	following.Terminate(t.Context())
	require.Contains(t, read(t, following.LogPath()), "the connectors go on")
	s.write("fast", "copy.max.bytes.per.second=0")
	setup(0, "(?s)Updated.*HEALTHY", "--update", "--source-config", "fast")
	requireFollowing(t, on, shop)

	inTheWay := on.DR.Client.Database("shop").Collection("late")
	_, err := inTheWay.InsertOne(t.Context(), bson.D{})
	require.NoError(t, err)
	require.NoError(t, on.Prod.Client.Database("shop").CreateCollection(t.Context(), inTheWay.Name()))
	_, err = (&stack.Connector{API: api, Name: id + "-sink"}).Await(t.Context(), stack.Failed)
	require.NoError(t, err)
	require.NoError(t, inTheWay.Drop(t.Context()))
	setup(0, "(?s)Kept and restarted.*HEALTHY")

	setup(0, "(?s)Kept.*Kept.*HEALTHY", "--prod-mongo", mistyped)
	setup(1, "namespaces.include is not set; give --update", "--include", "other")
	setup(1, "connection.uri is mongodb://root:\\*+@.*give --update", "--prod-mongo", on.DR.Mongo.URI, "--dr-mongo", on.Prod.Mongo.URI)
	var report struct{ Healthy bool }
	require.NoError(t, json.Unmarshal([]byte(s.must("sh", "-c", "lifeboat setup --json 2>/dev/null")), &report))
	require.True(t, report.Healthy)
	requireFollowing(t, on, shop)

	for _, secret := range []string{password, wrong, passwordOf(t, on.DR.Mongo.URI)} {
		require.NotContains(t, transcript.String()+read(t, process.LogPath())+read(t, following.LogPath()), secret)
	}
}

package observe

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/recovery/doctor"
	"github.com/lifeboat-dr/lifeboat/recovery/plan"
	"github.com/lifeboat-dr/lifeboat/recovery/status"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

// finds waits until doctor's problems are just these, each given as its subject's start and its check.
func (s *sites) finds(args []string, problems ...string) {
	s.t.Helper()
	eventually(s.t, func() error {
		report, code := ask[doctor.Report](s, append([]string{"doctor", "--dr", s.DR.API.URL, "--prod", s.Prod.API.URL}, args...)...)
		var found []string
		for _, f := range report.Findings {
			require.Equal(s.t, f.Level == doctor.OK, f.Fix == "", f)
			if f.Level == doctor.Problem {
				found = append(found, strings.Join(strings.Fields(f.Subject)[:2], " ")+": "+f.Check)
			}
		}
		var text strings.Builder
		if report.Print(&text); !slices.Equal(found, problems) {
			return fmt.Errorf("doctor finds %q:\n%s", found, &text)
		}
		require.Equal(s.t, min(2, 2*len(problems)), code)
		return nil
	})
}

func TestDoctorAndPlanOnALiveDeployment(t *testing.T) {
	t.Parallel()
	s := newSites(t, stacktest.Options{OwnMongo: &servers.MongoOptions{Secure: true}})
	s.Create()
	s.until(func(r *status.Report) bool {
		return r.Healthy && r.Streams[0].Hops[1].Topic != nil && r.Streams[0].Hops[1].Topic.Inflow > 0
	})
	modest := []string{"--outage", "1m"}
	s.finds(modest)

	live, code := ask[plan.Plan](s, "plan", "--dr", s.DR.API.URL, "--measure", "--replicas", "3")
	require.Zero(t, code)
	direct, _ := ask[plan.Plan](s, "plan", "--prod-mongo", s.Prod.Mongo.URI)
	for _, measured := range []plan.Figures{live.Figures, direct.Figures} {
		require.Equal(t, units.Bytes(1<<30), measured.OplogSize)
		require.Positive(t, measured.ChangeRate)
		require.Equal(t, direct.Figures.DataSize, measured.DataSize)
	}
	require.Positive(t, live.KafkaDisk)
	require.Equal(t, 3*live.Figures.Inflow.Over(7*units.Day), live.KafkaDisk)
	require.NoError(t, s.DR.API.Call(t.Context(), http.MethodGet, "/plan?oplog-size=100GB&change-rate=5GB/h", nil, &live))
	require.Equal(t, "20 h", live.Steps[0].Result)
	require.ErrorContains(t, s.DR.API.Call(t.Context(), http.MethodGet, "/plan?change-rate=fast", nil, nil), "400")

	// The sink's user may not change collections' options, and PROD has another that DR lacks.
	require.NoError(t, createUser(s, s.Prod, "app", "readAnyDatabase"))
	require.NoError(t, createUser(s, s.DR, "weak", "readWriteAnyDatabase", "userAdminAnyDatabase"))
	_, hosts, _ := strings.Cut(s.DR.Mongo.URI, "@")
	s.Chain.Sink.Config["connection.uri"] = "mongodb://weak:secret@" + hosts
	require.NoError(t, s.Chain.Sink.Pause(t.Context()))
	require.NoError(t, s.Chain.Sink.Put(t.Context()))
	alter := func(name, value string) {
		require.NoError(t, s.DR.WithKafka(func(_ sarama.Client, admin sarama.ClusterAdmin) error {
			return admin.IncrementalAlterConfig(sarama.TopicResource, s.Chain.Topic, map[string]sarama.IncrementalAlterConfigsEntry{name: {Value: &value}}, false)
		}))
	}
	alter("unclean.leader.election.enable", "true")
	alter("retention.bytes", "1000000")
	stream := "Stream " + s.Chain.Topic
	s.finds([]string{"--outage", "3000d"},
		"Kafka DR: retention", "Kafka DR: retention.bytes", "Kafka DR: unclean election", "Kafka PROD: retention",
		"MongoDB DR: privileges", "MongoDB DR: users", stream+": oplog window", stream+": flow")

	// This comes last, since it stops the mirror, and so the inflow.
	alter("retention.bytes", "-1")
	alter("cleanup.policy", "compact,delete")
	s.finds([]string{"--outage", "1s"},
		"Kafka DR: compaction", "Kafka DR: unclean election", "MongoDB DR: privileges", "MongoDB DR: users", stream+": flow")
}

func createUser(s *sites, at stack.Site, name string, roles ...string) error {
	command := bson.D{{Key: "createUser", Value: name}, {Key: "pwd", Value: "secret"}, {Key: "roles", Value: roles}}
	return at.Client.Database("admin").RunCommand(s.t.Context(), command).Err()
}

package registry

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

func TestStateSurvivesRestart(t *testing.T) {
	s := newSite(t)
	s.add("orders", order)
	s.add("soft", optional)
	last := s.add("hard", address)
	for _, path := range []string{"soft", "hard", "hard?permanent=true"} {
		s.ok("DELETE /subjects/"+path, "")
	}
	s.ok("PUT /config", `{"compatibility":"FULL"}`)
	s.ok("PUT /mode/orders", `{"mode":"READONLY"}`)
	schemas := s.ok("GET /schemas?deleted=true", "")
	s.stop()

	s = openSite(t, s.topic)
	s.shows("/schemas?deleted=true", schemas)
	s.shows("/subjects", `["orders"]`)
	s.shows("/config", `{"compatibilityLevel":"FULL"}`)
	s.shows("/mode/orders", `{"mode":"READONLY"}`)
	require.Equal(t, last+1, s.add("new", required))
}

func TestServersSharingATopicAssignDistinctIDs(t *testing.T) {
	one := newSite(t)
	sites := []*site{one, openSite(t, one.topic)}
	ids := make([]int, 6)
	var group sync.WaitGroup
	for i := range ids {
		group.Go(func() {
			var err error
			ids[i], err = sites[i%2].Register(t.Context(), fmt.Sprint("s", i), record(fmt.Sprint("R", i)))
			assert.NoError(t, err)
		})
	}
	group.Wait()
	require.ElementsMatch(t, []int{1, 2, 3, 4, 5, 6}, ids)
	sites[1].shows("/schemas", one.ok("GET /schemas", ""))
}

func TestRidesOutKafkaBeingAway(t *testing.T) {
	s := newSite(t)
	s.add("orders", order)
	broker.Stop()
	s.shows("/schemas/ids/1", body(order))
	_, unknown := s.Schema(t.Context(), 2)
	require.NoError(t, broker.Brokers.Start(t.Context()))
	require.Error(t, unknown)
	require.NotErrorIs(t, unknown, ErrUnknownSchema)

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		id, err := s.Register(t.Context(), "orders", optional)
		assert.False(t, fault.Is(err))
		require.NoError(c, err)
		require.Equal(c, 2, id)
	}, 3*time.Minute, 100*time.Millisecond)
}

func TestReadsAndWritesConfluentsRecords(t *testing.T) {
	topic := newTopic()
	schemaKey := `{"keytype":"SCHEMA","subject":%q,"version":1,"magic":1}`
	write(t, topic,
		[2]string{`{"keytype":"NOOP","magic":0}`, ""},
		[2]string{`{"keytype":"ASSOC","magic":0}`, `{"version":"other"}`},
		[2]string{fmt.Sprintf(schemaKey, "orders"), body(order, `"subject":"orders","version":1,"id":7,"deleted":false,"md5":"x"`)},
		[2]string{fmt.Sprintf(schemaKey, ":.other:orders"), body(address, `"version":1,"id":7`)},
		[2]string{`{"keytype":"CONFIG","subject":null,"magic":0}`, `{"compatibilityLevel":"NONE"}`},
	)
	s := openSite(t, topic)
	s.shows("/schemas", "["+body(order, `"subject":"orders","version":1,"id":7`)+"]")
	s.shows("/config", `{"compatibilityLevel":"NONE"}`)
	s.add("new", address)

	stored := map[string]string{}
	table, err := cluster.OpenTable(t.Context(), topic, func(r kafka.Record) error {
		stored[string(r.Key)] = string(r.Value)
		return nil
	})
	require.NoError(t, err)
	table.Close()
	require.JSONEq(t, body(address, `"lifeboatFormat":1,"subject":"new","version":1,"id":8`), stored[fmt.Sprintf(schemaKey, "new")])
}

func TestNewerFormatStopsTheServer(t *testing.T) {
	s := newSite(t)
	write(t, s.topic, [2]string{`{"keytype":"MODE","magic":0}`, `{"lifeboatFormat":2}`})
	require.Contains(t, s.refuses("PUT /mode", `{"mode":"READONLY"}`, codeStore), "upgrade lifeboat")
	_, err := OpenServer(t.Context(), cluster, s.topic)
	require.ErrorContains(t, requireFault(t, err, "registry.newer_format"), "format 2")
}

func TestUnreadableRecordIsNotSkipped(t *testing.T) {
	topic := newTopic()
	write(t, topic, [2]string{`{"keytype":"MODE","magic":0}`, `{"mode":`})
	_, err := OpenServer(t.Context(), cluster, topic)
	require.ErrorContains(t, requireFault(t, err, "registry.bad_record"), "offset 0")
}

func TestALaterRecordMendsAnUnreadableOne(t *testing.T) {
	topic, key := newTopic(), `{"keytype":"MODE","magic":0}`
	write(t, topic, [2]string{key, `{"mode":`}, [2]string{key, `{"mode":"READONLY"}`})
	openSite(t, topic).shows("/mode", `{"mode":"READONLY"}`)
}

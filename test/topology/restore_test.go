package topology

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

// whileDown runs a step on the data folder of each of PROD's servers, with all of them stopped.
func (p pipeline) whileDown(step func(data string) error) {
	p.t.Helper()
	members := p.Prod.Mongo.Members
	members.Kill()
	for _, member := range members {
		data := filepath.Join(member.Dir, "data", member.Name)
		if _, err := os.Stat(data); err == nil {
			p.must(step(data))
		}
	}
	p.must(members.Start(p.t.Context()))
}

func TestStopsWhenPRODIsRestored(t *testing.T) { restore(t, servers.MongoOptions{}) }

func TestSlowStopsWhenAShardedPRODIsRestored(t *testing.T) {
	restore(t, servers.MongoOptions{Shards: 1})
}

func restore(t *testing.T, shape servers.MongoOptions) {
	t.Parallel()
	p := newPipeline(t, shape, servers.MongoOptions{})
	p.fill("depot", "saved")
	p.Create()
	p.requireEqual()
	p.whileDown(func(data string) error { return os.CopyFS(data+".backup", os.DirFS(data)) })

	lost := p.fill("depot", "lost")
	p.requireEqual()
	// An idle token follows, from which the server would resume without complaint.
	p.awaitCaptured()
	p.whileDown(func(data string) error {
		if err := os.RemoveAll(data); err != nil {
			return err
		}
		return os.Rename(data+".backup", data)
	})

	p.RequireFault(p.Chain.Source, "source.restored")
	kept, err := p.onDR(lost).CountDocuments(t.Context(), doc())
	p.must(err)
	require.EqualValues(t, parcels, kept)

	p.Chain.Source.Config["connection.uri"] = p.DR.Mongo.URI
	p.must(p.Chain.Source.Put(t.Context()))
	require.Eventually(t, func() bool {
		return strings.Contains(fmt.Sprint(p.Chain.Failure(t.Context())), "source.other_cluster")
	}, time.Minute, 50*time.Millisecond)
}

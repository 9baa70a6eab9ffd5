package mirrormaker

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

var rawBytes = map[string]string{"key.converter": byteArrays, "value.converter": byteArrays, "header.converter": byteArrays}

// outcomes runs import, and gives each connector's outcome and state.
func outcomes(t *testing.T, p *stacktest.Pipeline, code int, args ...string) map[string]string {
	t.Helper()
	out, got := lifeboat(t, p, append([]string{"import", "--json"}, args...)...)
	require.Equal(t, code, got, out)
	var report struct {
		Connectors []struct{ Name, Outcome, State string }
	}
	require.NoError(t, json.Unmarshal([]byte(out), &report))
	all := map[string]string{}
	for _, c := range report.Connectors {
		all[c.Name] = c.Outcome + " " + c.State
	}
	return all
}

// awaitGrowth returns once a partition has grown by at least 500 offsets.
func awaitGrowth(c cluster, topic string) {
	c.await(topic, 0)
	before, err := c.client.GetOffset(topic, 0, sarama.OffsetNewest)
	require.NoError(c.t, err)
	eventually(c.t, func(t *assert.CollectT) {
		now, err := c.client.GetOffset(topic, 0, sarama.OffsetNewest)
		require.NoError(t, err)
		require.Greater(t, now, before+500)
	})
}

func TestSlowImportUnderLoad(t *testing.T) {
	ctx := t.Context()
	p := stacktest.New(t, stacktest.Options{})
	prod, dr := open(t, p.Prod.Kafka), open(t, p.DR.Kafka)
	const topic, copied = "events", "prod.events"
	prod.create(topic, 2, nil)
	_, java, properties := startConnect(t, p.DR.Kafka, rawBytes)
	connectors := map[string]*stack.Connector{}
	for name, class := range map[string]string{"copy": "Source", "groups": "Checkpoint", "beats": "Heartbeat"} {
		c := &stack.Connector{API: java, Name: name, Config: mirrorConfig("Mirror"+class+"Connector", p.Prod.Kafka, p.DR.Kafka, topic)}
		maps.Copy(c.Config, map[string]string{"sync.group.offsets.enabled": "true", "emit.checkpoints.interval.seconds": "1"})
		connectors[name] = c
		require.NoError(t, stack.Await(ctx, func() error { return c.Put(ctx) }))
	}
	_, err := connectors["beats"].Await(ctx, stack.Running)
	require.NoError(t, err, "Java gives a connector that is paused at once no task")
	require.NoError(t, connectors["beats"].Pause(ctx))
	stop := load(t, func(_ context.Context, round int) error {
		values := make([]string, 50)
		for i := range values {
			values[i] = fmt.Sprint(round, "-", i)
		}
		return prod.send(topic, int32(round%2), values...)
	})
	awaitGrowth(dr, copied)

	from := []string{"--from", java.URL, "--api", p.DR.API.URL}
	known := append([]string{"--worker-config", properties}, from...)
	planned := map[string]string{"copy": "planned RUNNING", "groups": "planned RUNNING", "beats": "planned PAUSED"}
	require.Equal(t, "refused RUNNING", outcomes(t, p, 2, append(from, "--yes")...)["copy"], "the converters are unknown")
	require.Equal(t, "refused RUNNING", outcomes(t, p, 2, append(known, "--yes", "--set", "transforms=mask")...)["copy"])
	require.Equal(t, planned, outcomes(t, p, 0, append(known, "--dry-run")...))
	for _, args := range [][]string{known, {"--from", java.URL, "--api", p.Prod.API.URL, "--yes"}, append(known, "--yes", "none")} {
		_, code := lifeboat(t, p, append([]string{"import"}, args...)...)
		require.Equal(t, 1, code, "without consent, on another Kafka, or with an unknown name")
	}
	var here []string
	require.NoError(t, p.DR.API.Call(ctx, http.MethodGet, "/connectors", nil, &here))
	require.Empty(t, here)

	require.Equal(t, "failed RUNNING", outcomes(t, p, 2, append(known, "--yes", "--set", "target.cluster.bootstrap.servers="+p.Prod.Kafka.Bootstrap, "copy")...)["copy"])
	awaitGrowth(dr, copied) // Java has it back.

	// This is what a run leaves that is killed after it has stopped a connector.
	unfinished := maps.Clone(connectors["groups"].Config)
	unfinished["import.unfinished"] = "RUNNING"
	require.NoError(t, p.DR.API.Call(ctx, http.MethodPost, "/connectors", map[string]any{"name": "groups", "config": unfinished, "initial_state": "STOPPED"}, nil))
	require.NoError(t, connectors["groups"].Call(ctx, http.MethodPut, "/stop", nil, nil))

	require.Equal(t, map[string]string{"copy": "moved RUNNING", "groups": "moved RUNNING", "beats": "moved PAUSED"},
		outcomes(t, p, 0, append(known, "--yes")...))
	awaitGrowth(dr, copied)
	require.Equal(t, map[string]string{"copy": "already moved RUNNING", "groups": "already moved RUNNING", "beats": "already moved PAUSED"},
		outcomes(t, p, 0, append(known, "--yes")...))
	awaitGrowth(dr, copied)
	stop()
	for partition := range int32(2) {
		prod.write(topic, partition, last)
		requireCopy(t, prod, dr, topic, copied, partition)
	}

	// A place that Java copied, and one that lifeboat did.
	source, target := prod.read(topic, 0), dr.read(copied, 0)
	for _, i := range []int{177, len(source) - 77} {
		group := fmt.Sprint("at", i)
		prod.commit(group, topic, source[i].Offset)
		eventually(t, func(t *assert.CollectT) {
			require.Len(t, contents(target, dr.committed(t, group, copied)), len(source)-i)
		})
	}
}

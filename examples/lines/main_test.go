package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// buildOutside builds the example as a module of its own, which cannot import anything internal.
func buildOutside(t *testing.T) string {
	root, err := servers.ModuleRoot()
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(".")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/lines\n\ngo 1.27.0\n"), 0o600))
	for _, args := range [][]string{{"work", "init", ".", root}, {"build", "-o", "lines", "."}} {
		_, err := servers.RunTool(t.Context(), "go", append([]string{"-C", dir}, args...)...)
		require.NoError(t, err)
	}
	return filepath.Join(dir, "lines")
}

func TestCopiesAFileThroughKafka(t *testing.T) {
	ctx, binary, dir := t.Context(), buildOutside(t), t.TempDir()
	broker, err := servers.StartKafka(ctx, dir, servers.KafkaOptions{})
	require.NoError(t, err)
	defer broker.Stop()
	address, err := servers.FreeAddress(ctx)
	require.NoError(t, err)
	t.Chdir(dir)
	require.NoError(t, os.WriteFile("worker.properties", []byte("value.converter=io.confluent.connect.avro.AvroConverter\n"), 0o600))
	api := &stack.API{URL: "http://" + address}
	process := &servers.Process{
		Name: "lines", Dir: dir, Ready: api.Health,
		Command: []string{binary, "standalone", "--bootstrap-servers", broker.Bootstrap, "--listen", address, "--worker-config", "worker.properties"},
	}
	require.NoError(t, process.Start(ctx))
	defer process.Kill()

	call := func(method, path string, body any) string {
		var reply json.RawMessage
		into := any(&reply)
		if method != "GET" {
			into = nil
		}
		require.NoError(t, api.Call(ctx, method, path, body, into))
		return string(reply)
	}
	await := func(want string, get func() string) {
		require.NoError(t, stack.Await(ctx, func() error {
			if got := get(); !strings.Contains(got, want) {
				return fmt.Errorf("want %q in %q", want, got)
			}
			return nil
		}))
	}
	output := func() string {
		text, _ := os.ReadFile("out.txt")
		return "^" + string(text) + "$"
	}
	sinkOffsets := func() string { return call("GET", "/connectors/out/offsets", nil) }
	stopSink := func() {
		await(`"kafka_offset":5`, sinkOffsets)
		call("PUT", "/connectors/out/stop", nil)
	}

	require.Contains(t, call("GET", "/connector-plugins?connectorsOnly=false", nil), `"org.apache.kafka.connect.transforms.Cast$Key","type":"transformation"`)
	require.Contains(t, call("GET", "/connector-plugins/JsonConverter/config", nil), "decimal.format")
	require.NoError(t, os.WriteFile("in.txt", []byte("one\ntwo\nthr"), 0o600))
	call("PUT", "/connectors/in/config", map[string]string{
		"connector.class": "LineSource", "file": "in.txt", "topic": "lines",
		"transforms": "wrap", "transforms.wrap.type": "org.apache.kafka.connect.transforms.HoistField$Value", "transforms.wrap.field": "line",
	})
	await(`"position":8`, func() string { return call("GET", "/connectors/in/offsets", nil) })
	process.Kill()
	require.NoError(t, os.WriteFile("in.txt", []byte("one\ntwo\nthree\n"), 0o600))
	require.NoError(t, process.Start(ctx))

	call("PUT", "/connectors/out/config", map[string]string{
		"connector.class": "LineSink", "file": "out.txt", "topics": "lines", "value.converter": "AvroConverter",
		"transforms": "unwrap", "transforms.unwrap.type": "ExtractField$Value", "transforms.unwrap.field": "line",
	})
	await("^one\ntwo\nthree\n$", output)
	// Three records and the markers of two transactions.
	await(`{"partition":{"kafka_topic":"lines","kafka_partition":0},"offset":{"kafka_offset":5}}`, sinkOffsets)

	require.ErrorContains(t, api.Call(ctx, "DELETE", "/connectors/out/offsets", nil, nil), "STOPPED")
	stopSink()
	call("DELETE", "/connectors/out/offsets", nil)
	require.JSONEq(t, `{"offsets":[]}`, sinkOffsets())
	call("PATCH", "/connectors/out/offsets",
		json.RawMessage(`{"offsets":[{"partition":{"kafka_topic":"lines","kafka_partition":"0"},"offset":{"kafka_offset":1}}]}`))
	call("PUT", "/connectors/out/resume", nil)
	await("^one\ntwo\nthree\ntwo\nthree\n$", output)

	stopSink()
	call("PATCH", "/connectors/out/offsets", json.RawMessage(`{"offsets":[{"partition":{"kafka_topic":"lines","kafka_partition":0},"offset":null}]}`))
	call("PATCH", "/connectors/out/config", map[string]string{"consumer.override.auto.offset.reset": "latest"})
	call("PUT", "/connectors/out/resume", nil)
	await(`"kafka_offset":5`, sinkOffsets)
	require.Equal(t, "^one\ntwo\nthree\ntwo\nthree\n$", output())
}

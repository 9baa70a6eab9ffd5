package compat

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

// step is one call. SOURCE and SINK in it stand for each side's classes, TOPIC for its topic and PARTITION for its name of a file.
type step struct {
	line, body string
	// status is what Kafka Connect answers.
	status int
	// until, if set, is text for which the call is repeated.
	until string
	// differs names the row of docs/compatibility.md under which lifeboat answers ours instead.
	differs string
	ours    int
}

type side struct {
	url   string
	words *strings.Replacer
}

type answer struct {
	status         int
	body, location string
}

// rebalancing is the conflict that Kafka Connect's clients are told to wait out.
var rebalancing = regexp.MustCompile(`(?i)rebalance|stale configuration|momentarily`)

func (s side) call(t *testing.T, st step) answer {
	method, path, _ := strings.Cut(s.words.Replace(st.line), " ")
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		request, err := http.NewRequestWithContext(t.Context(), method, s.url+path, strings.NewReader(s.words.Replace(st.body)))
		require.NoError(t, err)
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		require.NoError(t, err)
		busy := response.StatusCode >= http.StatusConflict && rebalancing.Match(body)
		if !busy && strings.Contains(string(body), s.words.Replace(st.until)) {
			plain := strings.NewReplacer(s.url, "", s.words.Replace("TOPIC"), "TOPIC")
			// Each side's topic, which also names its sink, goes back to the script's word.
			return answer{response.StatusCode, plain.Replace(string(body)), plain.Replace(response.Header.Get("Location"))}
		}
		require.True(t, time.Now().Before(deadline), "%s%s: no %s in %s", s.url, path, st.until, body)
	}
}

// freeKeys are the objects whose keys depend on the connector or the program.
var freeKeys = regexp.MustCompile(`^(\[\]\.config|\.offsets\[\]\.(partition|offset))$`)

// shapeOf gives the JSON types that occur at each path of a body.
func shapeOf(t *testing.T, line, body string) map[string][]string {
	shape := map[string][]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		if kind := fmt.Sprintf("%T", value); value != nil && !slices.Contains(shape[path], kind) {
			shape[path] = append(shape[path], kind)
		} else if shape[path] == nil {
			shape[path] = []string{}
		}
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				walk(path+"[]", item)
			}
		case map[string]any:
			for key, item := range value {
				if freeKeys.MatchString(path) && !strings.HasPrefix(key, "kafka_") || path == "" && line == "GET /admin/loggers" {
					key = "*"
				}
				walk(path+"."+key, item)
			}
		}
	}
	if body != "" {
		var value any
		require.NoError(t, json.Unmarshal([]byte(body), &value), "%s: %s", line, body)
		walk("", value)
	}
	return shape
}

// unlike are the paths at which the shapes may differ, by the row that says why.
var unlike = map[string]*regexp.Regexp{
	"tasks-at-once": regexp.MustCompile(`^\.tasks\[\](\.connector|\.task)?$`),
	"warnings":      regexp.MustCompile(`\.warnings(\[\])?$`),
	"traces":        regexp.MustCompile(`\.trace$`),
	"order":         regexp.MustCompile(`\.order$`),
	"hints":         regexp.MustCompile(`\.(recommended_values|dependents)\[\]$`),
}

func compareShapes(t *testing.T, st step, java, ours answer) (rows []string) {
	want, got := shapeOf(t, st.line, java.body), shapeOf(t, st.line, ours.body)
	for _, path := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got))) {
		javaKinds, inJava := want[path]
		ourKinds, inOurs := got[path]
		// A value that is null on one side says nothing of its type.
		if inJava && inOurs && (len(javaKinds) == 0 || len(ourKinds) == 0 || slices.Equal(javaKinds, ourKinds)) {
			continue
		}
		listed := false
		for row, paths := range unlike {
			if paths.MatchString(path) && (row != "tasks-at-once" || st.status == http.StatusCreated) {
				rows, listed = append(rows, row), true
			}
		}
		if !listed {
			t.Errorf("%s: at %q Kafka Connect has %v (%t) and lifeboat %v (%t)", st.line, path, javaKinds, inJava, ourKinds, inOurs)
		}
	}
	return rows
}

// startBoth gives both programs the same worker properties file.
func startBoth(t *testing.T, properties map[string]string) (java, ours side) {
	dir, name := t.TempDir(), strings.ToLower(t.Name())
	plugins, err := servers.FileConnectors(t.Context())
	require.NoError(t, err)
	maps.Copy(properties, map[string]string{
		"key.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter": "org.apache.kafka.connect.json.JsonConverter",
		"plugin.path": plugins, "plugin.discovery": "service_load", "offset.flush.interval.ms": "100",
	})
	worker, err := servers.NewConnect(t.Context(), dir, name+"-java", broker, properties)
	require.NoError(t, err)
	worker.Command = slices.Insert(worker.Command, 1, "-XX:TieredStopAtLevel=1")
	workIn(t, dir)
	start(t, worker.Process, worker.URL)
	java = side{worker.URL, strings.NewReplacer("SOURCE", "FileStreamSource", "SINK", "FileStreamSink", "TOPIC", "theirs", "PARTITION", "filename")}
	url := startLifeboat(t, dir, name, "--worker-config", worker.Command[len(worker.Command)-1])
	return java, side{url, strings.NewReplacer("SOURCE", "LineSource", "SINK", "LineSink", "TOPIC", "boats", "PARTITION", "file")}
}

func play(t *testing.T, javaSide, ourSide side, script []step) {
	page, err := os.ReadFile(filepath.Join(root, "docs", "compatibility.md"))
	require.NoError(t, err)
	for _, st := range script {
		java, ours := javaSide.call(t, st), ourSide.call(t, st)
		said := fmt.Sprintf("%s %s\nKafka Connect: %.300s\nlifeboat: %.300s", st.line, st.body, java.body, ours.body)
		rows, expected := []string{st.differs}, [2]int{st.status, st.ours}
		if st.differs == "" {
			rows, expected[1] = nil, st.status
		}
		if got := [2]int{java.status, ours.status}; got != expected {
			t.Errorf("statuses %v, not %v: %s", got, expected, said)
		} else if java.status == ours.status || min(java.status, ours.status) >= http.StatusBadRequest {
			assert.Equal(t, java.location, ours.location, said)
			rows = append(rows, compareShapes(t, st, java, ours)...)
		}
		for _, row := range rows {
			assert.True(t, strings.Contains(string(page), "| `"+row+"` |"), "docs/compatibility.md lacks the row %s", row)
		}
	}
	t.Logf("compared %d calls", len(script))
}

func TestSameAnswers(t *testing.T) {
	java, ours := startBoth(t, map[string]string{})
	play(t, java, ours, slices.Concat(siteSteps, pluginSteps, mistakeSteps, missingSteps(), sourceSteps, sinkSteps, loggerSteps))
}

func TestTrackingOff(t *testing.T) {
	java, ours := startBoth(t, map[string]string{"topic.tracking.enable": "false"})
	play(t, java, ours, []step{
		{line: "GET /connectors/c/topics", status: 403},
		{line: "PUT /connectors/c/topics/reset", status: 403},
	})
}

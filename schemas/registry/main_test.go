package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/test/servers"
)

var (
	broker  *servers.Kafka
	cluster *kafka.Cluster
	topics  atomic.Int64
)

func TestMain(m *testing.M) {
	if err := runWithKafka(m); err != nil {
		log.Fatal(err)
	}
}

func runWithKafka(m *testing.M) error {
	dir, err := os.MkdirTemp("", "lifeboat-registry-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if broker, err = servers.StartKafka(context.Background(), dir, servers.KafkaOptions{}); err != nil {
		return err
	}
	defer broker.Stop()
	if cluster, err = kafka.Connect(context.Background(), kafka.Config{Brokers: broker.Addresses}); err != nil {
		return err
	}
	defer cluster.Close()
	m.Run()
	return nil
}

// site is a built-in registry behind a listener of its own.
type site struct {
	*Client
	t        *testing.T
	topic    string
	url      string
	requests atomic.Int64
	stop     func()
}

func newTopic() string { return fmt.Sprint("schemas-", topics.Add(1)) }

func newSite(t *testing.T) *site { return openSite(t, newTopic()) }

func openSite(t *testing.T, topic string) *site {
	server, err := OpenServer(t.Context(), cluster, topic)
	require.NoError(t, err)
	router := chi.NewRouter()
	server.Routes(router)
	s := &site{t: t, topic: topic}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		router.ServeHTTP(w, r)
	}))
	s.url, s.stop = listener.URL, func() { listener.Close(); server.Close() }
	t.Cleanup(s.stop)
	s.Client, err = NewClient(s.url)
	require.NoError(t, err)
	return s
}

// send makes a request such as "GET /subjects".
func (s *site) send(request, body string) (status int, reply string) {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	require.NoError(s.t, err)
	response, err := http.DefaultClient.Do(r)
	require.NoError(s.t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(text)
}

func (s *site) ok(request, body string) string {
	s.t.Helper()
	status, reply := s.send(request, body)
	require.Equal(s.t, http.StatusOK, status, "%s: %s", request, reply)
	return reply
}

func (s *site) shows(path, want string) {
	s.t.Helper()
	require.JSONEq(s.t, want, s.ok("GET "+path, ""), path)
}

func (s *site) refuses(request, body string, code int) (message string) {
	s.t.Helper()
	status, reply := s.send(request, body)
	var failure apiError
	require.NoError(s.t, json.Unmarshal([]byte(reply), &failure), reply)
	require.Equal(s.t, code, failure.Code, "%s: %s", request, reply)
	require.Equal(s.t, fmt.Sprint(code)[:3], fmt.Sprint(status))
	return failure.Message
}

func (s *site) add(subject, schema string) int {
	s.t.Helper()
	id, err := s.Register(s.t.Context(), subject, schema)
	require.NoError(s.t, err)
	return id
}

// body wraps a schema for a request, with any further JSON members.
func body(schema string, members ...string) string {
	return "{" + strings.Join(append(members, fmt.Sprintf(`"schema":%q`, schema)), ",") + "}"
}

func record(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func field(name, avroType string) string { return fmt.Sprintf(`{"name":%q,"type":%s}`, name, avroType) }

func refersTo(name string) string {
	return fmt.Sprintf(`"references":[{"name":%[1]q,"subject":%[1]q,"version":1}]`, name)
}

var (
	idField  = field("id", `"int"`)
	order    = record("Order", idField)
	optional = record("Order", idField, field("note", `"string","default":""`))
	required = record("Order", idField, field("note", `"string"`))
	address  = record("Address", field("city", `"string"`))
	customer = record("Customer", field("home", `"Address"`))
)

// write puts key and value pairs in a topic, as another program would.
func write(t *testing.T, topic string, pairs ...[2]string) {
	_, err := cluster.EnsureTopic(t.Context(), kafka.TopicSpec{Name: topic, Partitions: 1, Compact: true})
	require.NoError(t, err)
	producer, err := cluster.NewProducer(t.Context(), topic+"-other")
	require.NoError(t, err)
	defer producer.Close()
	batch := kafka.Batch{Topic: topic}
	for _, pair := range pairs {
		batch.Records = append(batch.Records, kafka.Record{Key: []byte(pair[0]), Value: []byte(pair[1])})
	}
	require.NoError(t, producer.Commit(t.Context(), []kafka.Batch{batch}))
}

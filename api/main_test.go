package api_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/lifeboat-dr/lifeboat/api"
	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
	"github.com/lifeboat-dr/lifeboat/connect/provider"
	"github.com/lifeboat-dr/lifeboat/connect/worker"
	"github.com/lifeboat-dr/lifeboat/test/servers"
)

// setup is what a test tells the processes that it starts.
type setup struct {
	Protection    api.Protection
	AdvertisedURL string
	RegistryURL   string
	// Twin adds a second class.
	Twin bool
	// Secrets is the folder that placeholders may read.
	Secrets string
	Client  client.Options
}

var broker *servers.Kafka

// TestMain doubles as the API and worker processes that the tests kill.
func TestMain(m *testing.M) {
	run := func() error { return runTests(m) }
	if kind := os.Getenv("TEST_PROCESS"); kind != "" {
		run = func() error { return runProcess(kind, os.Getenv("TEST_ADDRESS")) }
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func runTests(m *testing.M) error {
	dir, err := os.MkdirTemp("", "lifeboat-api-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if broker, err = servers.StartKafka(context.Background(), dir, servers.KafkaOptions{}); err != nil {
		return err
	}
	defer broker.Stop()
	m.Run()
	return nil
}

func runProcess(kind, address string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	catalog := connect.Catalog{counter{}}
	var setup setup
	if err := json.Unmarshal([]byte(os.Getenv("TEST_SETUP")), &setup); err != nil {
		return err
	}
	if setup.Twin {
		catalog = append(catalog, twin{})
	}
	providers := provider.Set{"directory": provider.Directory(setup.Secrets)}
	if kind == "worker" {
		site, err := client.New(setup.Client)
		if err == nil {
			worker.Run(ctx, worker.Options{Role: connect.RoleSource, Connectors: catalog, API: site, Providers: providers, Log: slog.Default()})
		}
		return err
	}
	options := api.Options{
		Settings:   heartbeat.Settings{Brokers: []string{os.Getenv("TEST_BROKER")}, GroupID: os.Getenv("TEST_GROUP"), RegistryURL: setup.RegistryURL},
		Connectors: catalog, Protection: setup.Protection, AdvertisedURL: setup.AdvertisedURL, Version: "1", Commit: "c", Log: slog.Default(),
	}
	if kind == "standalone" {
		options.Roles = connect.Roles()
	}
	listener, err := api.Listen(ctx, address)
	if err != nil {
		return err
	}
	return api.Serve(ctx, listener, options)
}

var (
	uriKey      = config.String("connection.uri")
	passwordKey = config.Password("store.password")
	excludeKey  = config.List("namespaces.exclude")
	sizeKey     = config.Int("batch.size")
	// troubleKey names a file whose text tells the task how to go wrong.
	troubleKey = config.String("trouble.file")
)

// counter is a source whose tasks count their starts in their offsets.
type counter struct{}

// twin is a counter under another name.
type twin struct{ counter }

func (t twin) Class() connect.Class {
	class := t.counter.Class()
	class.Name = "test.TwinConnector"
	return class
}

type share struct {
	Task int `json:"task"`
}

type count struct {
	Starts int `json:"starts"`
}

type position struct {
	Starts, PID int
	Generation  int64
	// Secrets is the length of the secrets that the task was given.
	Secrets int
}

func (counter) Class() connect.Class {
	return connect.Class{
		Name: "test.CounterConnector", Type: connect.Source, Role: connect.RoleSource,
		Keys: []config.Definition{uriKey, passwordKey, excludeKey, troubleKey, sizeKey},
	}
}

func (counter) TaskCount(values config.Values) int { return int(connect.TasksMax.Get(values)) }

func (counter) Run(ctx context.Context, task *connect.Task) error {
	trouble, _ := os.ReadFile(troubleKey.Get(task.Config))
	switch string(trouble) {
	case "transient":
		return fmt.Errorf("cannot reach %s", uriKey.Get(task.Config))
	case "quoting":
		return fmt.Errorf("%q was refused", strings.ToUpper(passwordKey.Get(task.Config)))
	case "fault":
		return &connect.Error{Code: "test.broken", Msg: "it broke", Remedy: "mend it", Err: errors.New(uriKey.Get(task.Config))}
	case "panic":
		panic("out of luck")
	}
	writer, err := task.Claim(ctx)
	if err != nil {
		return err
	}
	defer writer.Close()
	var n count
	if _, err := writer.Offset(share{task.Index}, &n); err != nil {
		return err
	}
	n.Starts++
	if err := writer.Commit(ctx, nil, connect.Offset{Partition: share{task.Index}, Value: n}); err != nil {
		return err
	}
	task.Uses("counts")
	task.Log.Debug("counted", "uri", uriKey.Get(task.Config))
	task.Report(position{n.Starts, os.Getpid(), task.Generation, len(uriKey.Get(task.Config) + passwordKey.Get(task.Config))})
	task.Healthy()
	<-ctx.Done()
	return ctx.Err()
}

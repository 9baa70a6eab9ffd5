// Package mongosource tests the stand-in for MongoDB's source connector against the real one.
package mongosource

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

// runtime is lifeboat or Kafka Connect.
type runtime struct {
	name    string
	api     *stack.API
	process *servers.Process
}

var (
	home string
	site stack.Backend
	ours = &runtime{name: "ours"}
	java = &runtime{name: "java"}
)

func TestMain(m *testing.M) {
	var err error
	if home, err = os.MkdirTemp("", "lifeboat-mongosource-"); err == nil {
		err = run(m)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%v; the logs are in %s\n", err, home)
		os.RemoveAll(filepath.Join(home, "data"))
		os.Exit(1)
	}
	os.RemoveAll(home)
}

var (
	startedMu sync.Mutex
	started   servers.Group
)

func stopAtEnd(processes ...*servers.Process) {
	startedMu.Lock()
	defer startedMu.Unlock()
	started = append(started, processes...)
}

func run(m *testing.M) error {
	defer func() { started.Kill() }()
	ctx := context.Background()
	binary := filepath.Join(home, "data", "lifeboat")
	var first, second errgroup.Group
	first.Go(func() error { return build(ctx, binary) })
	first.Go(func() (err error) {
		if site.Kafka, err = servers.StartKafka(ctx, home, servers.KafkaOptions{}); err == nil {
			stopAtEnd(site.Kafka.Brokers...)
		}
		return err
	})
	first.Go(func() (err error) {
		if site.Mongo, err = servers.StartMongo(ctx, home, servers.MongoOptions{}); err == nil {
			stopAtEnd(site.Mongo.Members...)
			site.Client, err = mongo.Connect(options.Client().ApplyURI(site.Mongo.URI))
		}
		return err
	})
	if err := first.Wait(); err != nil {
		return err
	}
	second.Go(func() error { return startOurs(ctx, binary) })
	second.Go(func() error { return startJava(ctx) })
	if err := second.Wait(); err != nil {
		return err
	}
	if code := m.Run(); code != 0 {
		return fmt.Errorf("the tests ended with %d", code)
	}
	return nil
}

func build(ctx context.Context, binary string) error {
	root, err := servers.ModuleRoot()
	if err != nil {
		return err
	}
	// The test cache knows only of files that the test itself has looked at.
	if _, err := stacktest.Sources(root); err != nil {
		return err
	}
	_, err = servers.RunTool(ctx, "go", "build", "-C", root, "-o", binary, "./cmd/lifeboat")
	return err
}

func (r *runtime) start(ctx context.Context, url string, process *servers.Process) error {
	r.api, r.process = &stack.API{URL: url}, process
	process.Ready = r.api.Health
	stopAtEnd(process)
	return process.Start(ctx)
}

func startOurs(ctx context.Context, binary string) error {
	address, err := servers.FreeAddress(ctx)
	if err != nil {
		return err
	}
	return ours.start(ctx, "http://"+address, &servers.Process{
		Name: "lifeboat", Dir: home, Command: []string{binary, "standalone", "--bootstrap-servers", site.Kafka.Bootstrap, "--listen", address},
	})
}

// startJava gives the producer the settings that are fastest for it, but for the
// requests in flight: with several, it can hang on a topic that has just been made.
func startJava(ctx context.Context) error {
	worker, err := servers.NewConnect(ctx, home, "java", site.Kafka, map[string]string{
		"key.converter": stringConverter, "value.converter": stringConverter, "offset.flush.interval.ms": "500",
		"producer.enable.idempotence": "true", "producer.compression.type": "lz4",
		"producer.batch.size": "524288", "producer.linger.ms": "2",
	})
	if err != nil {
		return err
	}
	return java.start(ctx, worker.URL, worker.Process)
}

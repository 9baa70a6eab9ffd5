package chaos

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/test/proxy"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

var roles = []string{stack.Source, stack.Mirror, stack.Sink}

// worker reaches its API through a proxy of its own.
type worker struct {
	*servers.Process
	link proxy.Proxy
}

// start starts the APIs, and two workers of each role so that a task has somewhere to move.
func (t *trial) start(ctx context.Context) (err error) {
	dir := filepath.Join(t.rig.dir, t.id)
	t.Stack, err = stack.Start(ctx, dir, t.rig.servers, stack.Options{Binary: t.Binary, APIArgs: []string{"--group-id", t.id}, NoWorkers: true})
	if err != nil {
		return err
	}
	t.metrics = map[string]string{stack.ProdAPI: t.Prod.API.URL, stack.DRAPI: t.DR.API.URL}
	t.chain = t.Chain("-" + t.id)
	t.chain.Source.Config["namespaces.include"] = t.database("*")
	t.chain.Source.Config["topic.partitions"] = "3"
	for i := range 2 * len(roles) {
		role, w := roles[i/2], &worker{}
		api, err := w.link.Front(ctx, strings.TrimPrefix(t.connector(role).API.URL, "http://"))
		if err != nil {
			return err
		}
		metrics, err := servers.FreeAddress(ctx)
		if err != nil {
			return err
		}
		w.Process = &servers.Process{
			Name: fmt.Sprint(role, "-", 1+i%2), Dir: dir,
			Command: []string{t.Binary, "worker", "--role", role, "--api", "http://" + api, "--metrics-listen", metrics},
		}
		t.workers, t.Processes, t.metrics[w.Name] = append(t.workers, w), append(t.Processes, w.Process), "http://"+metrics
		if err := w.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// stop ends the processes, and drops the trial's data unless it is evidence.
func (t *trial) stop(ctx context.Context, keep bool) {
	if t.Stack == nil {
		return
	}
	t.Stop()
	for _, w := range t.workers {
		w.link.Close()
	}
	for _, name := range append([]string{"ledger"}, noisy...) {
		for _, site := range []stack.Site{t.Prod, t.DR} {
			if !keep {
				_ = site.Client.Database(t.database(name)).Drop(ctx) // What is left only costs disk.
			}
		}
	}
}

func (t *trial) database(name string) string { return t.id + "_" + name }

func (t *trial) standby() *mongo.Database { return t.DR.Client.Database(t.database("ledger")) }

func (t *trial) api(s side) *servers.Process {
	return t.Process([...]string{stack.ProdAPI, stack.DRAPI}[s])
}

func (t *trial) connector(role string) *stack.Connector {
	return map[string]*stack.Connector{stack.Source: t.chain.Source, stack.Mirror: t.chain.Mirror, stack.Sink: t.chain.Sink}[role]
}

// owner waits until a worker other than `not` runs the role's task.
func (t *trial) owner(ctx context.Context, role string, not *worker) (*worker, error) {
	for began := time.Now(); time.Since(began) < 20*time.Second; {
		var status struct {
			Tasks []struct {
				State  string
				Worker string `json:"worker_id"`
			}
		}
		if t.connector(role).Call(ctx, http.MethodGet, "/status", nil, &status) == nil && len(status.Tasks) > 0 {
			task := status.Tasks[0]
			if task.State == stack.Failed {
				break
			}
			for _, w := range t.workers {
				if w != not && w.Running() && task.State == stack.Running && strings.HasSuffix(task.Worker, ":"+strconv.Itoa(w.PID())) {
					return w, nil
				}
			}
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
	return nil, errMissed
}

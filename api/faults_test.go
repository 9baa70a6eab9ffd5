package api_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/control"
)

// awaitLoads waits until the workers hold these numbers of tasks.
func (s *site) awaitLoads(workers, each int) {
	s.Helper()
	s.await("an even spread", func() bool {
		listed := get[[]control.WorkerInfo](s, "/workers")
		for _, worker := range listed {
			if len(worker.Tasks) != each {
				return false
			}
		}
		return len(listed) == workers
	})
}

func TestTasksFollowWorkers(t *testing.T) {
	s := newSite(t, "api")
	s.create(`,"tasks.max":2`)
	s.awaitState("UNASSIGNED", "lifeboat worker --role source")
	first := s.start("first", "worker")
	before := s.positions()
	second := s.start("second", "worker")
	s.awaitLoads(2, 1)
	spread := s.positions()
	require.Equal(t, before[0], spread[0], "only the task that must move does")
	require.Equal(t, second.PID(), spread[1].PID)
	require.Greater(t, spread[1].Generation, before[1].Generation)

	for _, end := range []func(){
		second.Kill,
		func() { second.Terminate(t.Context()) },
		func() { require.NoError(t, second.Signal(syscall.SIGSTOP)) },
	} {
		if !second.Running() {
			require.NoError(t, second.Start(t.Context()))
		}
		s.awaitLoads(2, 1)
		end()
		s.awaitLoads(1, 2)
		require.Equal(t, first.PID(), s.positions()[1].PID)
	}
	first.Kill()
	s.awaitState("UNASSIGNED", "no worker has the role source")
	require.NoError(t, second.Signal(syscall.SIGCONT))
	require.Equal(t, second.PID(), s.positions()[0].PID)
}

func TestTasksOutliveTheAPI(t *testing.T) {
	s := newSite(t, "api")
	s.start("worker", "worker")
	s.create("")
	before := s.positions()
	s.restartAPI()
	require.Equal(t, before, s.positions())
	s.want(204, "POST /connectors/c/tasks/0/restart", "")
	require.Greater(t, s.positions()[0].Generation, before[0].Generation)
}

func TestFailedStaysUntilAPersonActs(t *testing.T) {
	s := newSite(t, "standalone")
	s.create(s.trouble("fault"))
	s.awaitState("FAILED", "test.broken: it broke")
	s.trouble("panic")
	s.want(202, "PUT /connectors/c/pause", "")
	s.want(202, "PUT /connectors/c/resume", "")
	s.restartAPI()
	s.awaitLoads(3, 0)
	s.awaitState("FAILED", "Remedy: mend it")

	s.want(204, "POST /connectors/c/restart", "")
	s.awaitState("FAILED", "task.panic: out of luck")
	s.trouble("")
	s.want(200, "PATCH /connectors/c/config", `{"tasks.max":1}`)
	require.Equal(t, 1, s.positions()[0].Starts)
}

func TestKafkaAway(t *testing.T) {
	s := newSite(t, "standalone")
	s.create("")
	before := s.positions()
	broker.Stop()
	s.want(503, "PUT /connectors/other/config", `{"connector.class":"Counter"}`)
	s.awaitHealth(500)
	require.Equal(t, before, s.positions())
	require.NoError(t, broker.Brokers.Start(t.Context()))
	s.awaitHealth(200)
	require.Equal(t, before, s.positions())
	s.want(201, "PUT /connectors/other/config", `{"connector.class":"Counter"}`)
}

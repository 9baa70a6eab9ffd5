package control

import (
	"encoding/json"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

// Keys, and prefixes of keys, that Kafka Connect also writes.
const (
	connectorPrefix       = "connector-"
	taskPrefix            = "task-"
	commitPrefix          = "commit-"
	targetPrefix          = "target-state-"
	statusPrefix          = "status-"
	connectorStatusPrefix = statusPrefix + "connector-"
	topicStatusPrefix     = statusPrefix + "topic-"
	taskStatusPrefix      = statusPrefix + "task-"
)

// Keys of lifeboat's own, which live in the config topic.
const (
	assignmentPrefix = "lifeboat-assignment-"
	generationKey    = "lifeboat-generation"
	leaderKey        = "lifeboat-leader"
)

type propertiesRecord struct {
	Properties config.Values `json:"properties"`
}

type commitRecord struct {
	Tasks int `json:"tasks"`
}

// targetRecord has two fields because the first predates STOPPED.
type targetRecord struct {
	State   Target `json:"state"`
	StateV2 Target `json:"state.v2"`
}

type statusRecord struct {
	State      heartbeat.State `json:"state"`
	Trace      string          `json:"trace,omitempty"`
	WorkerID   string          `json:"worker_id"`
	Generation int64           `json:"generation"`
}

// assignment exists for every task. Its worker is zero while it has none.
type assignment struct {
	Worker     heartbeat.Worker `json:"worker,omitzero"`
	Generation int64            `json:"generation"`
	Restart    bool             `json:"restart,omitempty"`
}

// generationRecord outlives deleted connectors, whose claims remain in Kafka and MongoDB.
type generationRecord struct {
	Last int64 `json:"last"`
}

// change is the records of one transaction.
type change struct {
	entries    []entry
	generation int64
	// raised says that generation is this change's own.
	raised bool
}

type entry struct {
	key   string
	value []byte
}

func (c *change) put(key string, record any) {
	value, _ := json.Marshal(record) // records hold only text and numbers
	c.entries = append(c.entries, entry{key, value})
}

func (c *change) delete(key string) { c.entries = append(c.entries, entry{key: key}) }

// newGeneration is higher than the generation of any earlier change.
func (c *change) newGeneration() int64 {
	if !c.raised {
		c.generation, c.raised = after(c.generation), true
		c.put(generationKey, generationRecord{c.generation})
	}
	return c.generation
}

// assign gives a task a new generation, which starts it afresh.
func (c *change) assign(task heartbeat.TaskID, to assignment) {
	to.Generation = c.newGeneration()
	c.put(assignmentPrefix+task.String(), to)
}

// after follows the clock, so that numbers keep rising even when Kafka is rebuilt.
func after(last int64) int64 { return max(last+1, time.Now().UnixMilli()) }

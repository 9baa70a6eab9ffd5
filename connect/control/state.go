package control

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

// state is the config and status topics, decoded.
type state struct {
	// These are keyed by connector name.
	configs map[string]propertiesRecord
	targets map[string]targetRecord
	commits map[string]commitRecord
	// assignments is keyed by TaskID.String, and statuses and topics by the whole record key.
	assignments map[string]assignment
	statuses    map[string]statusRecord
	topics      map[string]topicRecord
	generation  int64
}

func newState() *state {
	return &state{
		configs: map[string]propertiesRecord{}, targets: map[string]targetRecord{}, commits: map[string]commitRecord{},
		assignments: map[string]assignment{}, statuses: map[string]statusRecord{}, topics: map[string]topicRecord{},
	}
}

// apply takes records of different keys in any order, and passes over keys that it has no use for.
func (s *state) apply(key string, value []byte) error {
	if name, ok := strings.CutPrefix(key, connectorPrefix); ok {
		return decodeInto(s.configs, name, value)
	}
	if name, ok := strings.CutPrefix(key, targetPrefix); ok {
		return decodeInto(s.targets, name, value)
	}
	if name, ok := strings.CutPrefix(key, commitPrefix); ok {
		return decodeInto(s.commits, name, value)
	}
	if task, ok := strings.CutPrefix(key, assignmentPrefix); ok {
		return decodeInto(s.assignments, task, value)
	}
	if strings.HasPrefix(key, connectorStatusPrefix) || strings.HasPrefix(key, taskStatusPrefix) {
		return decodeInto(s.statuses, key, value)
	}
	if strings.HasPrefix(key, topicStatusPrefix) {
		return decodeInto(s.topics, key, value)
	}
	if key != generationKey {
		return nil
	}
	var record generationRecord
	err := json.Unmarshal(value, &record)
	s.generation = max(s.generation, record.Last)
	return err
}

func decodeInto[T any](records map[string]T, key string, value []byte) error {
	if value == nil {
		delete(records, key)
		return nil
	}
	var record T
	if err := json.Unmarshal(value, &record); err != nil {
		return err
	}
	records[key] = record
	return nil
}

func (s *state) names() []string { return slices.Sorted(maps.Keys(s.configs)) }

func (s *state) tasks(name string) []heartbeat.TaskID {
	tasks := make([]heartbeat.TaskID, max(0, s.commits[name].Tasks))
	for i := range tasks {
		tasks[i] = heartbeat.TaskID{Connector: name, Index: i}
	}
	return tasks
}

func (s *state) assignment(task heartbeat.TaskID) assignment { return s.assignments[task.String()] }

// failure returns the stored status of a task that failed in its current generation.
func (s *state) failure(task heartbeat.TaskID) (statusRecord, bool) {
	status := s.statuses[taskStatusPrefix+task.String()]
	return status, status.State == heartbeat.Failed && status.Generation == s.assignment(task).Generation
}

func (s *state) require(name string) error {
	if _, ok := s.configs[name]; !ok {
		return refuse(NotFound, "Connector %s not found", name)
	}
	return nil
}

// Package takeover moves connectors, with their offsets, from a running Kafka
// Connect cluster to a site. It uses only the REST APIs of both.
package takeover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/config"
)

// State is a connector's or a task's state.
type State string

// The states that a connector can be asked for.
const (
	Running State = "RUNNING"
	Paused  State = "PAUSED"
	Stopped State = "STOPPED"

	failed State = "FAILED"
)

// patience bounds each wait. Kafka Connect itself gives up on a request after 90 seconds.
const patience = 2 * time.Minute

// API is Kafka Connect's REST API, whoever serves it.
type API struct{ *client.Client }

// Connector is what an API says of a connector.
type Connector struct {
	Info struct {
		Config config.Values
		Type   connect.Type
	}
	Status status
}

type status struct {
	Connector struct{ State State }
	Tasks     []struct {
		State State
		Trace string
	}
}

type offsetList struct {
	Offsets []connect.StoredOffset `json:"offsets"`
}

// call rides out a rebalance and a change of leader, so the request must be safe to repeat.
func (a API) call(ctx context.Context, method, path string, body, into any) error {
	return await(ctx, func(ctx context.Context) error {
		err := a.Call(ctx, method, path, body, into)
		if code := client.Status(err); err != nil && code != http.StatusServiceUnavailable && (code != http.StatusConflict || method == http.MethodPost) {
			return backoff.Permanent(err)
		}
		return err
	})
}

// await calls try until it succeeds, and after patience gives its last error.
func await(ctx context.Context, try func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, patience+10*time.Second)
	defer cancel()
	_, err := backoff.Retry(bounded, func() (struct{}, error) { return struct{}{}, try(bounded) },
		backoff.WithBackOff(backoff.NewConstantBackOff(200*time.Millisecond)), backoff.WithMaxElapsedTime(patience))
	return backoff.LastError(err)
}

func pathOf(name, below string) string { return "/connectors/" + url.PathEscape(name) + below }

// Connectors lists the connectors by name.
func (a API) Connectors(ctx context.Context) (all map[string]Connector, err error) {
	err = a.call(ctx, http.MethodGet, "/connectors?expand=info&expand=status", nil, &all)
	return all, err
}

// Offsets reads a connector's offsets.
func (a API) Offsets(ctx context.Context, name string) ([]connect.StoredOffset, error) {
	var list offsetList
	err := a.call(ctx, http.MethodGet, pathOf(name, "/offsets"), nil, &list)
	return list.Offsets, err
}

// Configure creates a connector or replaces its configuration.
func (a API) Configure(ctx context.Context, name string, values config.Values) error {
	return a.call(ctx, http.MethodPut, pathOf(name, "/config"), values, nil)
}

// Revive restarts a connector's failed tasks.
func (a API) Revive(ctx context.Context, name string) error {
	return a.call(ctx, http.MethodPost, pathOf(name, "/restart?includeTasks=true&onlyFailed=true"), nil, nil)
}

// Delete removes a connector.
func (a API) Delete(ctx context.Context, name string) error {
	return a.call(ctx, http.MethodDelete, pathOf(name, ""), nil, nil)
}

// Unfinished reports whether Install was cut short, and nobody has started the connector since.
func (c Connector) Unfinished() bool {
	return connect.Importing.Get(c.Info.Config) != "" && c.Status.Connector.State == Stopped
}

// Install makes a connector that goes on from other offsets than its own, which it
// asks for once the site has taken the configuration. Until they are stored the
// connector is stopped and marked Unfinished, and Install may be called again.
func (a API) Install(ctx context.Context, name string, values config.Values, state State, offsets func() ([]connect.StoredOffset, error)) error {
	marked := maps.Clone(values)
	marked[connect.Importing.Name()] = string(state)
	creation := struct {
		Name    string        `json:"name"`
		Config  config.Values `json:"config"`
		Initial State         `json:"initial_state"`
	}{name, marked, Stopped}
	if err := a.call(ctx, http.MethodPost, "/connectors", creation, nil); err != nil && client.Status(err) != http.StatusConflict {
		return err
	}
	given, err := offsets()
	if err == nil {
		err = a.replaceOffsets(ctx, name, given)
	}
	if err == nil {
		err = a.Configure(ctx, name, values)
	}
	if err != nil || state == Stopped {
		return err
	}
	action := map[State]string{Running: "/resume", Paused: "/pause"}[state]
	if err := a.call(ctx, http.MethodPut, pathOf(name, action), nil, nil); err != nil {
		return fmt.Errorf("it has its offsets, and only lacks PUT %s: %w", pathOf(name, action), err)
	}
	return nil
}

// replaceOffsets makes one change, and clears nothing first: a sink may share its group with its forerunner.
func (a API) replaceOffsets(ctx context.Context, name string, given []connect.StoredOffset) error {
	stored, err := a.Offsets(ctx, name)
	if err != nil {
		return err
	}
	kept := byPartition(given)
	if maps.Equal(kept, byPartition(stored)) {
		return nil // Writing them again could undo the forerunner's last commit.
	}
	for partition := range byPartition(stored) {
		if _, found := kept[partition]; !found {
			given = append(given, connect.StoredOffset{Partition: json.RawMessage(partition), Value: json.RawMessage("null")})
		}
	}
	// A request's body is bounded, and a mirror may have many thousands of partitions.
	for some := range slices.Chunk(given, 1000) {
		err = errors.Join(err, a.call(ctx, http.MethodPatch, pathOf(name, "/offsets"), offsetList{some}, nil))
	}
	return err
}

// byPartition gives the offsets in a form that can be compared.
func byPartition(offsets []connect.StoredOffset) map[string]string {
	sorted := func(object json.RawMessage) string {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(object, &fields) // What is no object is refused when it is stored.
		text, _ := json.Marshal(fields)
		return string(text)
	}
	all := map[string]string{}
	for _, offset := range offsets {
		all[sorted(offset.Partition)] = sorted(offset.Value)
	}
	return all
}

package mm2

import (
	"context"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// Heartbeat is MirrorHeartbeatConnector.
type Heartbeat struct{}

// Class implements connect.Connector.
func (Heartbeat) Class() connect.Class { return class("MirrorHeartbeatConnector", heartbeatKeys) }

// TaskCount implements connect.Connector.
func (Heartbeat) TaskCount(values config.Values) int {
	if !emitHeartbeats.on(values) {
		return 0
	}
	return 1
}

// Run implements connect.Connector.
func (Heartbeat) Run(ctx context.Context, task *connect.Task) error {
	target, release, err := reachTarget(ctx, task)
	if err != nil {
		return err
	}
	defer release()
	if err := ensureLog(ctx, target, heartbeatsTopic, heartbeatReplicas.Get(task.Config)); err != nil {
		return err
	}
	return repeat(ctx, emitHeartbeats.every(task.Config), func() error {
		beat := heartbeatRecord(sourceAlias.Get(task.Config), targetAlias.Get(task.Config), time.Now())
		if err := target.Append(ctx, kafka.Batch{Topic: heartbeatsTopic, Records: []kafka.Record{beat}}); err != nil {
			return err
		}
		task.Uses(heartbeatsTopic)
		task.Healthy()
		return nil
	})
}

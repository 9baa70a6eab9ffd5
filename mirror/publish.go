package mirror

import (
	"context"
	"time"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
)

const publishEvery = 2 * time.Second

// publish copies the reported positions to a consumer group on the source
// cluster until ctx ends. The source connector paces its copy by them. The
// mirror never reads them back, so a failure here does not stop it.
func (m *mirror) publish(ctx context.Context) {
	group := kafka.MirrorGroups + m.task.Site.Kafka.ID() + "-" + m.task.Connector
	for warned := false; wait.For(ctx, publishEvery) == nil; {
		progress, _ := m.task.Progress().(Progress)
		var positions []kafka.Position
		for _, p := range progress.Partitions {
			positions = append(positions, kafka.Position{Topic: p.Topic, Index: p.Partition, Offset: p.Position})
		}
		if len(positions) == 0 {
			continue
		}
		err := m.source.CommitGroupOffsets(ctx, group, positions)
		if err != nil && !warned && ctx.Err() == nil {
			m.task.Log.Warn("cannot tell the source cluster how far the mirror has read, so a large copy there may wait; "+
				"the mirror needs Read on the group", "group", group, "error", err)
		}
		warned = err != nil
	}
}

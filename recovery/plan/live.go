package plan

import (
	"cmp"
	"context"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/recovery/status"
)

// MeasureStream takes figures from a running stream. The data is measured on
// PROD where this site has the source, and on the standby otherwise.
func MeasureStream(ctx context.Context, reach status.Reach, stream recovery.Stream, seen *status.Stream) (Figures, error) {
	c := stream.Source
	if c == nil {
		c = &stream.Sinks[0]
	}
	client, err := reach.Mongo(ctx, c)
	if err != nil {
		return Figures{}, reach.Hide(c, err)
	}
	defer client.Close()
	database, err := MeasureMongo(ctx, client)
	measured := Figures{DataSize: database.DataSize}
	if seen.Prod != nil {
		measured.OplogSize, measured.ChangeRate = units.Bytes(seen.Prod.MaxBytes), seen.Prod.ChangeRate
	}
	var topic *status.Topic
	for _, hop := range seen.Hops {
		topic = cmp.Or(topic, hop.Topic)
	}
	if topic != nil {
		measured.Inflow, measured.Retention = topic.Inflow, max(0, topic.Retention)
		measured.Replicas, measured.Partitions = topic.Replicas, len(topic.Ends)
	}
	// A user who may not measure the data still gets the rest of the plan.
	if mongodb.Refused(err) {
		err = nil
	}
	return measured, reach.Hide(c, err)
}

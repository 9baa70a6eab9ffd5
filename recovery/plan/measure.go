package plan

import (
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/units"
)

// MeasureMongo reads the size of a deployment's data and, on a replica set, of
// its oplog and the average rate at which that filled.
func MeasureMongo(ctx context.Context, client *mongodb.Client) (measured Figures, err error) {
	own := bson.A{"admin", "config", "local", mongodb.StateDatabase}
	databases, err := client.ListDatabaseNames(ctx, bson.D{{Key: "name", Value: bson.D{{Key: "$nin", Value: own}}}})
	if err != nil {
		return measured, fmt.Errorf("list the databases: %w", err)
	}
	for _, database := range databases {
		stats, err := client.Run(ctx, database, bson.D{{Key: "dbStats", Value: 1}})
		if err != nil {
			return measured, fmt.Errorf("measure database %s: %w", database, err)
		}
		size, _ := stats.Lookup("dataSize").AsInt64OK()
		measured.DataSize += units.Bytes(size)
	}
	if client.Sharded {
		return measured, nil
	}
	hello, err := client.Hello(ctx)
	if err != nil {
		return measured, err
	}
	oplog, err := client.Oplog(ctx)
	if err != nil {
		return measured, fmt.Errorf("measure the oplog, which takes the role clusterMonitor: %w", err)
	}
	measured.OplogSize, measured.ChangeRate = units.Bytes(oplog.MaxBytes), units.Rate(oplog.Rate(hello.LocalTime))
	return measured, nil
}

package mongodb

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Oplog is how far back a replica set's oplog reaches, and how full it is.
type Oplog struct {
	// Start is its oldest entry, or zero if it cannot be read.
	Start    Time  `bson:"oplogStart" json:"oplog_start"`
	Bytes    int64 `bson:"oplogBytes" json:"oplog_bytes"`
	MaxBytes int64 `bson:"oplogMaxBytes" json:"oplog_max_bytes"`
}

// Oplog measures the primary's oplog. It needs the clusterMonitor role.
func (c *Client) Oplog(ctx context.Context) (oplog Oplog, err error) {
	if oplog.Start, err = c.OplogFrom(ctx, 0); err != nil {
		return oplog, err
	}
	stats, err := c.Run(ctx, "local", bson.D{{Key: "collStats", Value: "oplog.rs"}})
	oplog.Bytes, _ = stats.Lookup("size").AsInt64OK()
	oplog.MaxBytes, _ = stats.Lookup("maxSize").AsInt64OK()
	return oplog, err
}

func (o Oplog) held(now time.Time) float64 { return max(1, now.Sub(o.Start.Wall()).Seconds()) }

// Rate is the bytes a second at which the oplog filled, on average.
func (o Oplog) Rate(now time.Time) float64 { return float64(o.Bytes) / o.held(now) }

// Window is the seconds for which an entry stays. An oplog that is not yet full
// is taken to fill as it has so far.
func (o Oplog) Window(now time.Time) float64 {
	if o.Bytes > 0 && o.Bytes < o.MaxBytes {
		return float64(o.MaxBytes) / o.Rate(now)
	}
	return o.held(now)
}

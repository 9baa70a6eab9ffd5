package mongodb

import (
	"context"
	"math"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
)

// Range is the _ids above After, up to and with Through, in the order of the
// collection's _id index. Each bound is a document {_id: ...}, or nil for none.
type Range struct {
	After   bson.Raw `bson:"after,omitempty" json:"after,omitempty"`
	Through bson.Raw `bson:"through,omitempty" json:"through,omitempty"`
}

// Query matches the range. It uses $expr because a plain $gt matches one BSON
// type only, and so would miss _ids of the others.
func (r Range) Query() bson.D {
	var bounds bson.A
	if r.After != nil {
		bounds = append(bounds, bound("$gt", r.After))
	}
	if r.Through != nil {
		bounds = append(bounds, bound("$lte", r.Through))
	}
	if bounds == nil {
		return bson.D{}
	}
	return bson.D{{Key: "$expr", Value: bson.D{{Key: "$and", Value: bounds}}}}
}

func bound(operator string, key bson.Raw) bson.D {
	return bson.D{{Key: operator, Value: bson.A{"$_id", bson.D{{Key: "$literal", Value: ID(key)}}}}}
}

// Scan says which documents to read.
type Scan struct {
	Namespace Namespace
	// UUID, if set, makes the server refuse another collection of the same name.
	UUID  UUID
	Range Range
	// Natural asks for insertion order instead of _id order.
	Natural bool
	// KeysOnly leaves out all but the _id.
	KeysOnly bool
	// Stages, if set, are a pipeline that chooses the documents, in place of the fields above.
	Stages bson.A
	// AllowDiskUse, if set, says whether the stages may use temporary files.
	AllowDiskUse *bool
	// Limit, if set, is the most documents to read.
	Limit int
	// At is the snapshot to read. Zero reads what a majority holds now.
	At Time
	// OrLater reads what a majority holds once it holds At, for a collection
	// that has no snapshots.
	OrLater bool
	// From is the member to read from. Nil is the primary.
	From *readpref.ReadPref
}

// Scan opens a cursor over whole documents.
func (c *Client) Scan(ctx context.Context, scan Scan) (*mongo.Cursor, error) {
	order, concern := "_id", bson.D{{Key: "level", Value: "majority"}}
	if scan.Natural {
		order = "$natural"
	}
	if scan.OrLater {
		concern = append(concern, bson.E{Key: "afterClusterTime", Value: scan.At})
	} else if scan.At != 0 {
		concern = bson.D{{Key: "level", Value: "snapshot"}, {Key: "atClusterTime", Value: scan.At}}
	}
	command := bson.D{
		{Key: "find", Value: scan.Namespace.Collection()},
		{Key: "filter", Value: scan.Range.Query()},
		{Key: "sort", Value: bson.D{{Key: order, Value: 1}}},
		{Key: "readConcern", Value: concern},
		{Key: "batchSize", Value: math.MaxInt32},
	}
	if scan.KeysOnly {
		command = append(command, bson.E{Key: "projection", Value: bson.D{{Key: "_id", Value: 1}}})
	}
	if scan.Limit > 0 {
		command = append(command, bson.E{Key: "limit", Value: scan.Limit})
	}
	if scan.Stages != nil {
		command = bson.D{
			{Key: "aggregate", Value: scan.Namespace.Collection()}, {Key: "pipeline", Value: scan.Stages},
			{Key: "cursor", Value: bson.D{}}, {Key: "readConcern", Value: concern},
		}
	}
	if scan.AllowDiskUse != nil {
		command = append(command, bson.E{Key: "allowDiskUse", Value: *scan.AllowDiskUse})
	}
	if !scan.UUID.IsZero() {
		command = append(command, bson.E{Key: "collectionUUID", Value: scan.UUID})
	}
	from := options.RunCmd()
	if scan.From != nil {
		from.SetReadPreference(scan.From)
	}
	return c.openGuarded(ctx, scan, command, from)
}

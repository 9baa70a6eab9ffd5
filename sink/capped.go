package sink

import (
	"context"
	"math"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// A capped collection evicts only on insert, so PROD's can be over its limits after
// a collMod or an update. DR's has none until its copy ends, or it would hold less.

// largestCap is the server's limit for a capped collection's size.
const largestCap = int64(1) << 50

// roomy gives the options that make a capped collection which evicts nothing.
func roomy(spec mongodb.Spec) bson.D {
	limits := bson.D{{Key: "capped", Value: true}, {Key: "size", Value: largestCap}}
	if spec.Has("max") {
		limits = append(limits, bson.E{Key: "max", Value: math.MaxInt32})
	}
	return limits
}

// capClustered finishes a collection that is both clustered and capped, which `create` refuses.
func (a *applier) capClustered(ctx context.Context, target mongodb.Namespace) error {
	return a.run(ctx, target, bson.D{{Key: "convertToCapped", Value: target.Collection()}, {Key: "size", Value: largestCap}})
}

// limit gives a capped collection PROD's limits.
func (a *applier) limit(ctx context.Context, entry *collection, spec mongodb.Spec) error {
	if !spec.IsCapped() {
		return nil
	}
	limits := bson.D{{Key: "cappedSize", Value: spec.Options.Lookup("size")}}
	if spec.Has("max") {
		limits = append(limits, bson.E{Key: "cappedMax", Value: spec.Options.Lookup("max")})
	}
	return a.run(ctx, entry.Target, entry.collMod(limits...))
}

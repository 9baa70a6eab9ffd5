package digest

import (
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// Options says how a collection's options on DR differ from PROD's, or gives "".
func Options(prod, dr mongodb.Spec) string {
	// The server writes the validator of buckets itself, differently by release.
	ignored := []string{"temp"}
	if prod.Has("timeseries") {
		ignored = append(ignored, "validator")
	}
	if mongodb.SameFields(prod.Options, dr.Options, ignored...) {
		return ""
	}
	return fmt.Sprintf("the options are %s on PROD and %s on DR", prod.Options, dr.Options)
}

// Indexes says how a collection's indexes on DR differ from PROD's.
func Indexes(prod, dr mongodb.Spec) (differences []string) {
	for _, index := range prod.Indexes {
		switch other := named(dr.Indexes, index); {
		case other == nil:
			differences = append(differences, fmt.Sprintf("index %q is missing", mongodb.IndexName(index)))
		case !mongodb.SameFields(index, other, "ns"):
			differences = append(differences, fmt.Sprintf("index %q is %s on PROD and %s on DR", mongodb.IndexName(index), index, other))
		}
	}
	for _, index := range dr.Indexes {
		if named(prod.Indexes, index) == nil {
			differences = append(differences, fmt.Sprintf("index %q is extra", mongodb.IndexName(index)))
		}
	}
	return differences
}

func named(indexes []bson.Raw, like bson.Raw) bson.Raw {
	if at := slices.IndexFunc(indexes, func(index bson.Raw) bool { return mongodb.IndexName(index) == mongodb.IndexName(like) }); at >= 0 {
		return indexes[at]
	}
	return nil
}

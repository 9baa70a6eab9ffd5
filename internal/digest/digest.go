// Package digest sums up documents so that another deployment can tell, without
// seeing them, whether its own are the same, and which are not.
package digest

import (
	"cmp"
	"fmt"

	"github.com/cespare/xxhash/v2"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// Method is a way to compare collections.
type Method string

// The methods. Only Checksum can prove two collections equal.
const (
	Checksum Method = "checksum" // every byte of every document
	Keys     Method = "keys"     // every _id
	Count    Method = "count"    // the number of documents
	Sample   Method = "sample"   // every byte of some documents
	Newest   Method = "newest"   // every byte of the document with the highest Field
)

const (
	defaultSample = 100
	largestSample = 10_000
)

// Check is a method with its settings.
type Check struct {
	Method Method `bson:"method" json:"method"`
	// Sample is the documents to draw from each collection. The default is 100.
	Sample int `bson:"sample,omitempty" json:"sample,omitempty"`
	// Field is what Newest sorts by. The default is _id.
	Field string `bson:"field,omitempty" json:"field,omitempty"`
}

// Validate says what is wrong with a check.
func (c Check) Validate() error {
	switch {
	case !c.Ranged() && c.Method != Sample && c.Method != Newest:
		return fmt.Errorf("%q is not a check: choose checksum, keys, count, sample or newest", c.Method)
	case c.Sample < 0 || c.Sample > largestSample:
		return fmt.Errorf("a sample has 1 to %d documents: use checksum for more", largestSample)
	case c.Field != "" && !mongodb.IsFieldPath(c.Field):
		return fmt.Errorf("%q is not a field's path: write it as updatedAt or audit.changed", c.Field)
	}
	return nil
}

// Ranged reports whether the check walks all of a collection, range by range.
// The others read it once.
func (c Check) Ranged() bool { return c.Method == Checksum || c.Method == Keys || c.Method == Count }

// Narrow makes a scan read what the check needs.
func (c Check) Narrow(scan *mongodb.Scan) {
	switch c.Method {
	case Keys, Count:
		scan.KeysOnly = true
	case Sample:
		scan.Stages = bson.A{bson.D{{Key: "$sample", Value: bson.D{{Key: "size", Value: cmp.Or(c.Sample, defaultSample)}}}}}
	case Newest:
		order := bson.D{{Key: "_id", Value: -1}}
		if c.Field != "" && c.Field != "_id" {
			order = append(bson.D{{Key: c.Field, Value: -1}}, order...)
		}
		scan.Stages = bson.A{bson.D{{Key: "$sort", Value: order}}, bson.D{{Key: "$limit", Value: 1}}}
	}
}

// Digest stands for the documents that a check read from one range.
type Digest struct {
	Check `bson:",inline"`
	Range mongodb.Range `bson:"range"`
	Count int64         `bson:"count"`
	// Entries are documents {_id, h}, back to back, where h is the XXH64 of the
	// document as it was read. A count has none, unless some are Unsure.
	Entries []byte `bson:"entries"`
	// Unsure are keys that were written while the range was read, on a server
	// that could not read it at one instant. They are left out of the verdict.
	Unsure []bson.Raw `bson:"unsure,omitempty"`
}

// Of sums up what a scan that the check narrowed has read.
func (c Check) Of(bounds mongodb.Range, documents, unsure []bson.Raw) Digest {
	d := Digest{Check: c, Range: bounds, Count: int64(len(documents)), Unsure: unsure}
	if c.Method == Count && len(unsure) == 0 {
		return d
	}
	for _, document := range documents {
		start, entries := bsoncore.AppendDocumentStart(d.Entries)
		entries = bsoncore.AppendInt64Element(mongodb.AppendField(entries, "_id", mongodb.ID(document)), "h", hash(document))
		d.Entries, _ = bsoncore.AppendDocumentEnd(entries, start)
	}
	return d
}

func hash(document bson.Raw) int64 { return int64(xxhash.Sum64(document)) }

// Package schemas defines the stream: its Avro schema, its record and what each
// kind of record carries. docs/stream.md describes the format.
package schemas

import (
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// Version is the stream format that this build writes and the newest it reads.
const Version = 1

// Kind says what a record means. The values are positions in the Avro enum.
type Kind int32

// The kinds, each with its body.
const (
	Unknown Kind = iota

	Insert  // the document
	Update  // the server's diff
	Replace // the document
	Delete  // none

	Create        // mongodb.Spec; for a view it replaces any earlier definition
	Drop          // none; of system.views, it drops the database's views
	Rename        // Renaming
	Modify        // the fields of collMod
	CreateIndexes // mongodb.Spec with only Indexes
	DropIndexes   // mongodb.Spec with only Indexes
	DropDatabase  // none

	CopyBegin // mongodb.Spec: the collection starts again, empty
	Range     // mongodb.Range, then the documents in it
	CopyEnd   // mongodb.Spec: the collection is whole, and has these indexes

	VerifyBegin // Verification
	Digest      // digest.Digest of a range, to compare with DR's
	Check       // mongodb.Spec to compare with DR's; follows a collection's digests
	VerifyEnd   // Verification

	Open         // Mark; on every partition, before a run's other records
	Close        // Mark; ends a frame
	Watermark    // Mark; on every partition, between frames
	Fragment     // part of an encoded record that is too large for Kafka
	LastFragment // its last part

	Accounts // mongodb.Accounts: all of PROD's users and roles

	kindCount
)

// IsWrite reports whether the record changes one document.
func (k Kind) IsWrite() bool { return k >= Insert && k <= Delete }

// IsDDL reports whether the record is a change to the catalog that PROD made.
func (k Kind) IsDDL() bool { return k >= Create && k <= DropDatabase }

// IsVerification reports whether the record asks for a comparison.
func (k Kind) IsVerification() bool { return k >= VerifyBegin && k <= VerifyEnd }

// Record is one record of the stream.
type Record struct {
	Kind Kind
	// Run and Seq give the record's place in the total order.
	Run, Seq  int64
	Time      mongodb.Time
	Namespace mongodb.Namespace
	Key       bson.Raw
	Body      []byte
}

// Place is the record's place in the total order.
func (r *Record) Place() Place { return Place{Run: r.Run, Seq: r.Seq} }

// Size is about the number of bytes that the record holds.
func (r *Record) Size() int { return len(r.Key) + len(r.Body) + 64 }

// Renaming is the body of a Rename. Whatever had the new name is dropped.
type Renaming struct {
	To mongodb.Namespace `bson:"to"`
}

// SplitRange divides the body of a Range into its bounds and what follows them.
func SplitRange(body []byte) (bounds mongodb.Range, rest []byte, err error) {
	for header := range mongodb.Documents(body) {
		err = bson.Unmarshal(header, &bounds)
		return bounds, body[len(header):], err
	}
	return bounds, nil, ErrMalformed
}

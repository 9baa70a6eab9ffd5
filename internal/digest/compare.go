package digest

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// mostNamed bounds the _ids named for one digest. The counts go on.
const mostNamed = 100

// How says in what way a document differs on the side that is compared.
type How string

// The ways.
const (
	Missing How = "missing"
	Extra   How = "extra"
	Changed How = "changed"
	// NotNewest marks the digest's newest document, when another is the newest here.
	NotNewest How = "not_newest"
)

// Finding is one document that differs.
type Finding struct {
	// ID is its _id in Extended JSON.
	ID  string `bson:"id" json:"_id"`
	How How    `bson:"how" json:"how"`
}

// Tally counts the documents that differ.
type Tally struct {
	Missing int64 `bson:"missing" json:"missing"`
	Extra   int64 `bson:"extra" json:"extra"`
	Changed int64 `bson:"changed" json:"changed"`
}

// Add takes in another tally.
func (t *Tally) Add(other Tally) {
	t.Missing, t.Extra, t.Changed = t.Missing+other.Missing, t.Extra+other.Extra, t.Changed+other.Changed
}

// Outcome is the result of comparing with a digest.
type Outcome struct {
	Tally    `bson:",inline"`
	Findings []Finding `bson:"findings,omitempty" json:"documents,omitempty"`
}

// Equal reports whether nothing differs.
func (o *Outcome) Equal() bool { return o.Tally == Tally{} }

func (o *Outcome) note(id bson.RawValue, how How) {
	switch how {
	case Missing:
		o.Missing++
	case Extra:
		o.Extra++
	case Changed, NotNewest:
		o.Changed++
	}
	if len(o.Findings) < mostNamed {
		o.Findings = append(o.Findings, Finding{mongodb.ShowID(id), how})
	}
}

// Compare sums up what Walk finds.
func (d *Digest) Compare(ctx context.Context, client *mongodb.Client, scan mongodb.Scan) (outcome Outcome, err error) {
	count, err := d.Walk(ctx, client, scan, func(document bson.Raw, how How) { outcome.note(mongodb.ID(document), how) })
	if d.countOnly() {
		outcome.Missing, outcome.Extra = max(0, d.Count-count), max(0, count-d.Count)
	}
	return outcome, err
}

func (d *Digest) countOnly() bool { return d.Method == Count && len(d.Unsure) == 0 }

// Walk reads and counts the digest's documents in a collection, which the scan
// names, and visits each that differs; one that is not there has only its _id.
// An _id is known by its bytes, so 1 and 1.0 are one missing and one extra.
func (d *Digest) Walk(ctx context.Context, client *mongodb.Client, scan mongodb.Scan, visit func(bson.Raw, How)) (count int64, err error) {
	// The Go map takes each _id's type and value as its key.
	var key []byte
	keyOf := func(document bson.Raw) []byte {
		id := mongodb.ID(document)
		key = mongodb.AppendSpelling(key[:0], id)
		return key
	}
	expected, unsure := make(map[string]int64, len(d.Entries)/32), map[string]bool{}
	for entry := range mongodb.Documents(d.Entries) {
		expected[string(keyOf(entry))], _ = entry.Lookup("h").Int64OK()
	}
	for _, written := range d.Unsure {
		unsure[string(keyOf(written))] = true
	}
	if d.Method == Newest && len(unsure) > 0 {
		return 0, nil
	}
	countOnly := d.countOnly()

	cursor, err := client.Scan(ctx, d.narrow(scan))
	if err != nil {
		return 0, err
	}
	defer cursor.Close(ctx)
	for ; cursor.Next(ctx); count++ {
		want, known := expected[string(keyOf(cursor.Current))]
		delete(expected, string(key))
		switch {
		case countOnly || unsure[string(key)]:
		case !known && (d.Method != Newest || d.Count == 0):
			visit(cursor.Current, Extra)
		case known && want != hash(cursor.Current):
			visit(cursor.Current, Changed)
		}
	}
	if cursor.Err() != nil {
		return count, cursor.Err()
	}
	how := Missing
	if d.Method == Newest {
		how = NotNewest
	}
	for entry := range mongodb.Documents(d.Entries) {
		if _, unseen := expected[string(keyOf(entry))]; unseen && !unsure[string(key)] {
			visit(entry, how)
			delete(expected, string(key))
		}
	}
	return count, nil
}

func (d *Digest) narrow(scan mongodb.Scan) mongodb.Scan {
	scan.Range = d.Range
	if d.Method != Sample {
		d.Narrow(&scan)
		return scan
	}
	drawn := bson.A{}
	for entry := range mongodb.Documents(d.Entries) {
		drawn = append(drawn, mongodb.ID(entry))
	}
	scan.Stages = bson.A{bson.D{{Key: "$match", Value: bson.D{{Key: "_id", Value: bson.D{{Key: "$in", Value: drawn}}}}}}}
	return scan
}

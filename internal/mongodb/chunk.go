package mongodb

import (
	"context"
	"iter"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// firstLimit is the documents to ask for before their size is known.
const firstLimit = 1000

// Chunk is the start of a range, in _id order.
type Chunk struct {
	// Range is what was asked for, and Last says that Documents are all of it.
	Range     Range
	Documents []bson.Raw
	Last      bool
	// NextLimit is the Scan.Limit at which the next chunk will be about as large as was asked.
	NextLimit int
}

// ReadChunk reads about `budget` bytes of a scan, and at least two documents if there are two.
func (c *Client) ReadChunk(ctx context.Context, scan Scan, budget int) (Chunk, error) {
	chunk := Chunk{Range: scan.Range}
	if scan.Limit == 0 {
		scan.Limit = firstLimit
	}
	cursor, err := c.Scan(ctx, scan)
	if err != nil {
		return chunk, err
	}
	defer cursor.Close(ctx)
	size := 0
	for size <= 2*budget || len(chunk.Documents) < 2 {
		if !cursor.Next(ctx) {
			chunk.Last = len(chunk.Documents) < scan.Limit
			break
		}
		// The driver never reuses a reply, so the bytes stay good.
		chunk.Documents = append(chunk.Documents, cursor.Current)
		size += len(cursor.Current)
	}
	// Stages set their own limit, and cannot be resumed.
	chunk.Last = chunk.Last || scan.Stages != nil
	chunk.NextLimit = max(2, budget*len(chunk.Documents)/max(1, size))
	return chunk, cursor.Err()
}

// Cut divides the chunk into adjoining ranges of at most `size` bytes, or one
// document. An empty chunk is one empty range.
func (c *Chunk) Cut(size int) iter.Seq2[Range, []bson.Raw] {
	return func(yield func(Range, []bson.Raw) bool) {
		bounds := c.Range
		for rest := c.Documents; ; bounds = (Range{bounds.Through, c.Range.Through}) {
			count, sum := 0, 0
			for count < len(rest) && (count == 0 || sum+len(rest[count]) <= size) {
				sum += len(rest[count])
				count++
			}
			if count < len(rest) || !c.Last {
				bounds.Through = Key(ID(rest[count-1]))
			}
			if !yield(bounds, rest[:count]) || count == len(rest) {
				return
			}
			rest = rest[count:]
		}
	}
}

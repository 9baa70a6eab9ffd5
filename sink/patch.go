package sink

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// The server stores objects that hold a name twice, and its update operators change
// the first of the two. But it refuses a diff or a pipeline that comes near them.
// Releases after 8.0 also refuse a diff for a document with a $ name at the top.
// The plainest plan therefore works out such a document itself, and writes it whole.

// byHand gives the commands that stand in for a lone update, or none if it can run as it is.
func (c *command) byHand(ctx context.Context, client *mongodb.Client) ([]*command, error) {
	target, write := c.target, c.lone
	document, err := client.Database(target.Target.Database()).Collection(target.Target.Collection()).
		FindOne(ctx, mongodb.Key(c.firstID)).Raw()
	if errors.Is(err, mongo.ErrNoDocuments) {
		return nil, nil
	}
	if err != nil || target.Target.IsBuckets() {
		return nil, err
	}
	whole := write.Body
	if write.Kind == schemas.Update {
		whole, err = mongodb.ApplyDiff(document, write.Body)
	}
	repeats := repeatsName(document) || repeatsName(write.Body)
	if !repeats && (write.Kind != schemas.Update || !mongodb.HasDollarName(document) && !mongodb.HasDollarName(whole)) {
		return nil, nil
	}
	if err != nil {
		return nil, &writeError{c, err}
	}
	p, l := planner{abilities: c.abilities, style: ordered}, &lane{target: target}
	if target.direct() || !repeats {
		// A capped collection must keep its order.
		err = p.addUpdate(l, c.firstID, schemas.Replace, whole)
	} else {
		// Only an insert takes every name.
		p.addDelete(l, c.firstID, lateDeletes)
		err = p.addInsert(l, c.firstID, whole)
	}
	p.endWave(l)
	return p.commands, err
}

func repeatsName(document bson.Raw) bool {
	seen := map[string]bool{}
	for name, value := range mongodb.Fields(document) {
		if seen[string(name)] || (value.Type == bson.TypeEmbeddedDocument || value.Type == bson.TypeArray) && repeatsName(value.Value) {
			return true
		}
		seen[string(name)] = true
	}
	return false
}

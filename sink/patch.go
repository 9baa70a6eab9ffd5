package sink

import (
	"context"
	"errors"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// The server stores objects that hold a name twice, and its update operators change
// the first of the two. But it refuses a diff or a pipeline that comes near them.
// The plainest plan therefore works out such a document itself, and writes it whole.

// byHand gives the commands that stand in for a lone update, or none if it can run as it is.
func (c *command) byHand(ctx context.Context, client *mongodb.Client) ([]*command, error) {
	target, write := c.target, c.lone
	document, err := client.Database(target.Target.Database()).Collection(target.Target.Collection()).
		FindOne(ctx, mongodb.Key(c.firstID)).Raw()
	if errors.Is(err, mongo.ErrNoDocuments) {
		return nil, nil
	}
	if err != nil || target.Target.IsBuckets() || !repeatsName(document) && !repeatsName(write.Body) {
		return nil, err
	}
	whole := write.Body
	if write.Kind == schemas.Update {
		diff, _ := bson.Raw(write.Body).Lookup("diff").DocumentOK()
		whole = patchObject(nil, document, diff)
	}
	p, l := planner{keepsEmptyTimestamps: c.keepsEmptyTimestamps, style: ordered}, &lane{target: target}
	if target.direct() {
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

// patchObject appends an object as a diff leaves it. setWriter describes a diff's form.
func patchObject(dst []byte, object, diff bson.Raw) []byte {
	start, dst := bsoncore.ReserveLength(dst)
	seen := map[string]bool{}
	for key, value := range mongodb.Fields(object) {
		name := string(key)
		switch {
		case seen[name]:
			dst = mongodb.AppendField(dst, name, value)
		case !diff.Lookup("u", name).IsZero():
			dst = mongodb.AppendField(dst, name, diff.Lookup("u", name))
		case diff.Lookup("d", name).IsZero() && diff.Lookup("i", name).IsZero():
			dst = patchField(dst, name, value, diff.Lookup("s"+name))
		}
		seen[name] = true
	}
	added, _ := diff.Lookup("i").DocumentOK()
	for name, value := range mongodb.Fields(added) {
		dst = mongodb.AppendField(dst, string(name), value)
	}
	return endDocument(dst, start)
}

func patchField(dst []byte, name string, value, diff bson.RawValue) []byte {
	switch {
	case diff.IsZero():
		return mongodb.AppendField(dst, name, value)
	case value.Type == bson.TypeArray:
		return patchArray(bsoncore.AppendHeader(dst, bsoncore.TypeArray, name), value.Value, diff.Value)
	}
	return patchObject(bsoncore.AppendHeader(dst, bsoncore.TypeEmbeddedDocument, name), value.Value, diff.Value)
}

func patchArray(dst []byte, array, diff bson.Raw) []byte {
	var elements []bson.RawValue
	for _, value := range mongodb.Fields(array) {
		elements = append(elements, value)
	}
	length, changes := len(elements), map[string]bson.RawValue{}
	for name, value := range mongodb.Fields(diff) {
		changes[string(name)] = value
		if index, err := strconv.Atoi(string(name[min(1, len(name)):])); err == nil {
			length = max(length, index+1)
		}
	}
	if resized, ok := changes["l"].AsInt64OK(); ok {
		length = int(resized)
	}
	start, dst := bsoncore.ReserveLength(dst)
	for i := range length {
		name, value := strconv.Itoa(i), bson.RawValue{Type: bson.TypeNull}
		if set, ok := changes["u"+name]; ok {
			value = set
		} else if i < len(elements) {
			value = elements[i]
		}
		dst = patchField(dst, name, value, changes["s"+name])
	}
	return endDocument(dst, start)
}

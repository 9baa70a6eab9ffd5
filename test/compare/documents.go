package compare

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

func (j *judge) documents(ctx context.Context, e entry) (string, error) {
	order := bson.M{"_id": 1}
	if capped, _ := e.Options.Lookup("capped").BooleanOK(); capped {
		order = bson.M{"$natural": 1}
	}
	onProd, onDR := j.both(e)
	prod, dr, err := onBoth(onProd, onDR, func(c *mongo.Collection) (*mongo.Cursor, error) {
		return c.Find(ctx, bson.D{}, options.Find().SetSort(order))
	})
	if prod != nil {
		defer prod.Close(ctx)
	}
	if err != nil {
		return "", err
	}
	defer dr.Close(ctx)
	for position := 1; ; position++ {
		onProd, onDR := next(ctx, prod), next(ctx, dr)
		if err := cmp.Or(prod.Err(), dr.Err()); err != nil {
			return "", err
		}
		if !bytes.Equal(onProd, onDR) {
			return fmt.Sprintf("document %d differs\nPROD: %s\nDR:   %s", position, show(onProd), show(onDR)), nil
		}
		if onProd == nil {
			return "", nil
		}
		j.equal.Documents++
		j.equal.Bytes += int64(len(onProd))
	}
}

func next(ctx context.Context, cursor *mongo.Cursor) bson.Raw {
	if cursor.Next(ctx) {
		return cursor.Current
	}
	return nil
}

func show(document bson.Raw) string {
	if document == nil {
		return "no more documents"
	}
	return fmt.Sprintf("%.2000s", document)
}

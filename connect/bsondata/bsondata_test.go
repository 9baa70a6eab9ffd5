package bsondata

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
)

// test/mongosource holds the rest of this package to the Java connector's bytes.

func marshal(t *testing.T, document any) bson.Raw {
	raw, err := bson.Marshal(document)
	require.NoError(t, err)
	return raw
}

func TestSignedExponentsAreThoseOfDriver5(t *testing.T) {
	document := marshal(t, bson.D{{Key: "E", Value: bson.A{1e10, 1e-10, 2.5}}})
	require.Equal(t, `{"E": [1.0E+10, 1.0E-10, 2.5]}`, string(Formatter{Legacy, true}.AppendDocument(nil, document)))
	require.Contains(t, string(Formatter{Canonical, true}.AppendDocument(nil, document)), `{"$numberDouble": "1.0E+10"}`)
}

func TestSameShapeKeepsItsSchema(t *testing.T) {
	first, err := Infer(marshal(t, bson.M{"a": bson.A{1}}), nil)
	require.NoError(t, err)
	same, _ := Infer(marshal(t, bson.M{"a": bson.A{2, 3}}), first)
	other, _ := Infer(marshal(t, bson.M{"a": bson.A{2.5}}), first)
	require.Same(t, first, same)
	require.NotSame(t, first, other)
}

func TestItemsWithFieldsOfTheirOwnAreRefusedPastTheLimit(t *testing.T) {
	var items bson.A
	for i := range 100_000 {
		items = append(items, bson.D{{Key: strconv.Itoa(i), Value: true}})
	}
	_, err := Infer(marshal(t, bson.M{"items": items}), nil)
	require.ErrorIs(t, err, errTooManyCells)
}

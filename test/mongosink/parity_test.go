package mongosink

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

func TestSameDocumentsAsJava(t *testing.T) {
	both := func(converter string) string { return "key.converter=" + converter + " value.converter=" + converter }
	for _, group := range []struct {
		name, converters string
		cases            []parity
	}{
		{"text", both(texts), textCases},
		{"bson", both(byteArrays), bsonCases},
		{"map", both(json) + " key.converter.schemas.enable=false value.converter.schemas.enable=false", schemalessCases},
		{"struct", both(json), schemaCases},
	} {
		t.Run(group.name, func(t *testing.T) {
			t.Parallel()
			compareSinks(t, group.name, group.converters, group.cases)
		})
	}
}

// compareSinks gives each case a topic with its own settings.
func compareSinks(t *testing.T, name, config string, cases []parity) {
	var topics []string
	for i, c := range cases {
		topics = append(topics, fmt.Sprintf("%s%02d", name, i))
		fill(t, topics[i], c.records...)
		for word := range strings.FieldsSeq(c.settings) {
			config += " topic.override." + topics[i] + "." + word
		}
	}
	var sinks []sink
	for _, r := range []*runtime{java, ours} {
		for _, seeded := range []string{"seeded1", "seeded2"} {
			_, err := site.Client.Database(r.name+"_"+name).Collection(seeded).InsertMany(t.Context(),
				[]bson.Raw{raw(t, `{"_id": 1, "a": 1, "b": {"c": 1, "x": 1}}`), raw(t, `{"_id": {"k": 1}}`), raw(t, `{"_id": 3, "a": 1}`)})
			require.NoError(t, err)
		}
		sinks = append(sinks, r.sink(t, name, config+" errors.tolerance=all topics="+strings.Join(topics, ",")))
	}
	for _, s := range sinks {
		s.drain()
	}
	theirs, own := sinks[0].database(), sinks[1].database()
	collections := catalog(t, theirs)
	require.Equal(t, collections, catalog(t, own))
	for i, c := range cases {
		collection := cmp.Or(settings(c.settings)["collection"], topics[i])
		delete(collections, collection)
		t.Run(c.name, func(t *testing.T) {
			want := stable(t, theirs.Collection(collection), c)
			require.Len(t, want, c.documents)
			requireSame(t, want, stable(t, own.Collection(collection), c))
		})
	}
	for collection := range collections {
		requireSame(t, stable(t, theirs.Collection(collection), parity{}), stable(t, own.Collection(collection), parity{}))
	}
}

// catalog gives each collection's options.
func catalog(t *testing.T, database *mongo.Database) map[string]string {
	listed, err := database.ListCollectionSpecifications(t.Context(), bson.M{"name": bson.Regex{Pattern: `^(?!system\.)`}})
	require.NoError(t, err)
	options := map[string]string{}
	for _, collection := range listed {
		options[collection.Name] = collection.Options.String()
	}
	return options
}

// stable reads a collection with the content of its fresh fields blanked, in the order of the bytes.
func stable(t *testing.T, collection *mongo.Collection, c parity) []bson.Raw {
	documents := read(t, collection, "_id")
	// The server gives no fixed order to a measurement's fields, nor to those that an upsert takes from its filter.
	anyOrder := strings.Contains(c.settings, "timeseries") || strings.Contains(c.settings, "BusinessKeyTimestamp")
	for i, document := range documents {
		for _, name := range c.fresh {
			value := document.Lookup(name)
			require.NotZero(t, value.Type, name)
			keep := map[bson.Type]int{bson.TypeString: 4, bson.TypeBinary: 5}[value.Type]
			clear(value.Value[keep:])
		}
		if anyOrder {
			elements, err := document.Elements()
			require.NoError(t, err)
			slices.SortFunc(elements, func(a, b bson.RawElement) int { return cmp.Compare(a.Key(), b.Key()) })
			documents[i] = bsoncore.BuildDocument(nil, slices.Concat(elements...))
		}
	}
	slices.SortFunc(documents, slices.Compare)
	return documents
}

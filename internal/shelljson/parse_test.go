package shelljson

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
)

// Each text is paired with the canonical form that the Go driver reads.
var readable = [][2]string{
	{"\ufeff {a: 'x', \"b\": [1, 2147483648, -1.5e3,], c: {}}\r\n", `{"a": "x", "b": [1, {"$numberLong": "2147483648"}, -1500.0], "c": {}}`},
	{`{"a": 1, "b": 2, "a": 3}`, `{"a": 3, "b": 2}`},
	{`{"a": "\ud83d\ude00\u00e9\n\/\u0000"}`, `{"a": "😀é\n/\u0000"}`},
	{`{"a": {"$date": 5}, "b": ISODate("1970-01-02"), "c": new Date(7)}`,
		`{"a": {"$date": {"$numberLong": "5"}}, "b": {"$date": "1970-01-02T00:00:00Z"}, "c": {"$date": {"$numberLong": "7"}}}`},
	{`{"a": {"$type": "80", "$binary": "AQI="}, "b": BinData(2, "AQI=")}`,
		`{"a": {"$binary": {"base64": "AQI=", "subType": "80"}}, "b": {"$binary": {"base64": "AQI=", "subType": "02"}}}`},
	{`{a: /x\/y/mi, b: {$regex: "z", $options: ""}}`,
		`{"a": {"$regularExpression": {"pattern": "x\\/y", "options": "im"}}, "b": {"$regularExpression": {"pattern": "z", "options": ""}}}`},
	{`{a: -Infinity, b: NumberDecimal("1.50"), c: MinKey, d: Timestamp(1, 2), e: {$code: "f", $scope: {x: 1}}}`,
		`{"a": {"$numberDouble": "-Infinity"}, "b": {"$numberDecimal": "1.50"}, "c": {"$minKey": 1}, "d": {"$timestamp": {"t": 1, "i": 2}}, "e": {"$code": "f", "$scope": {"x": 1}}}`},
	{`{$match: {a: {$type: "string"}, b: {$in: [1]}}}`, `{"$match": {"a": {"$type": "string"}, "b": {"$in": [1]}}}`},
}

func TestReads(t *testing.T) {
	for _, pair := range readable {
		var want bson.Raw
		require.NoError(t, bson.UnmarshalExtJSON([]byte(pair[1]), false, &want))
		for _, text := range pair {
			got, err := Document(text)
			require.NoError(t, err, text)
			require.Equal(t, want, got, text)
		}
	}
}

func TestRefuses(t *testing.T) {
	for _, text := range []string{
		``, `[]`, `{`, `{"a"}`, `{"a": "secret`, `{"a": secret}`, `{} {}`, `{"a\u0000": 1}`, `{"a": 1x}`, `{"a": 9223372036854775808}`,
		`{"a": {"$oid": "secret"}}`, `{"a": {"$date": 1, "b": 2}}`, `{"a": "\q"}`, `{"a": Date(1)}`, `{"a": secret(1)}`, `{"$date": 1}`,
		strings.Repeat(`{"a":`, 1_000_000),
	} {
		_, err := Document(text)
		require.Error(t, err, text)
		require.NotContains(t, err.Error(), "secret")
	}
}

func FuzzDocument(f *testing.F) {
	for _, pair := range readable {
		f.Add(pair[0])
		f.Add(pair[1])
	}
	f.Fuzz(func(t *testing.T, text string) {
		if document, err := Document(text); err == nil {
			require.NoError(t, document.Validate())
		}
	})
}

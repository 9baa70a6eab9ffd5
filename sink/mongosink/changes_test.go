package mongosink

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/internal/shelljson"
)

func parse(t testing.TB, text string) bson.Raw {
	document, err := shelljson.Document(text)
	require.NoError(t, err)
	return document
}

func deltaOf(t testing.TB, description string) *delta {
	d, err := readDelta(parse(t, description), changeRules{}.clean)
	require.NoError(t, err)
	return d
}

func TestDeltas(t *testing.T) {
	for _, c := range []struct {
		before, description, after string
		plain                      bool
		misfits                    []string
	}{
		{`{a: 1, b: {c: [1]}}`, `{updatedFields: {"b.c.2": 3, x: 1, y: 2}, removedFields: ["a", "q.r"]}`, `{b: {c: [1, null, 3]}, x: 1, y: 2}`, true, nil},
		{`{a: 1}`, `{updatedFields: {y: 1, x: 2}}`, `{a: 1, y: 1, x: 2}`, false, nil},
		{`{a: [1, 2, 3]}`, `{updatedFields: {"a.0": 9}, truncatedArrays: [{field: "a", newSize: 2}]}`, `{a: [9, 2]}`, false, nil},
		{`{"a.b": 1}`, `{updatedFields: {"a.b": 2}}`, `{"a.b": 2}`, false, nil},
		{`{"a.b": 1, a: {b: 1}}`, `{updatedFields: {"a.b": 2}, disambiguatedPaths: {}}`, `{"a.b": 1, a: {b: 2}}`, true, nil},
		{`{"a.b": 1, a: {b: 1}}`, `{updatedFields: {"a.b": 2}, disambiguatedPaths: {"a.b": ["a.b"]}}`, `{"a.b": 2, a: {b: 1}}`, false, nil},
		{`{"a.b": 1, a: {b: 1}}`, `{updatedFields: {"a.b": 2}}`, `{"a.b": 1, a: {b: 1}}`, false, []string{"a.b"}},
		{`{a: 1}`, `{updatedFields: {"a.b": 2, "c.d": 3, e: 4}}`, `{a: 1, e: 4}`, false, []string{"a.b", "c.d"}},
		{`{a: []}`, `{updatedFields: {"a.999999999": 2}}`, `{a: []}`, false, []string{"a.999999999"}},
	} {
		got := deltaOf(t, c.description).apply(parse(t, c.before))
		require.Equal(t, parse(t, c.after).String(), bson.Raw(got.document).String(), c.description)
		require.Equal(t, c.plain, got.plain, c.description)
		require.Equal(t, c.misfits, got.misfits, c.description)
	}
}

func TestNullsCanBeLeftOutOfEvents(t *testing.T) {
	w, err := changeRules{dropNulls: true}.write(event{
		operation: "insert", key: object(parse(t, `{_id: 1}`)), document: object(parse(t, `{_id: 1, a: null, b: [null, {c: null}]}`)),
	}, false)
	require.NoError(t, err)
	require.Equal(t, parse(t, `{_id: 1, b: [null, {}]}`), w.body)
}

func TestADBRefIsAnIDAndAnOperatorIsNot(t *testing.T) {
	deleteOf := func(key string) (write, error) {
		return changeRules{}.write(event{operation: "delete", key: object(parse(t, key))}, false)
	}
	const reference = `{_id: {$ref: "c", $id: 1}}`
	w, err := deleteOf(reference)
	require.NoError(t, err)
	require.Equal(t, parse(t, reference), w.filter, "MongoDB 8.3 fails at an $eq around it")
	for _, key := range []string{`{_id: {$ne: 1}}`, `{_id: {$ref: "c"}}`, `{_id: /a/}`} {
		_, err := deleteOf(key)
		require.ErrorContains(t, err, "valid _id", key)
	}
}

func TestADoubtHoldsItsOffsetUntilItIsExplainedOrTooOld(t *testing.T) {
	var d doubts
	at := func(offset int64) *data.Record { return &data.Record{Origin: &data.Origin{Topic: "t", Offset: offset}} }
	d.raise("d.c", &write{record: at(5), identity: "x", misfits: []string{"a.b"}})
	d.raise("d.c", &write{record: at(6), identity: "y", misfits: []string{wholeDocument}})
	requireHeld := func(offset int64) {
		held, err := d.Held()
		require.NoError(t, err)
		require.Equal(t, []data.Origin{*at(offset).Origin}, held)
	}
	d.clear("d.c", &write{record: at(7), identity: "x", delta: deltaOf(t, `{updatedFields: {ab: 1, "a.c": 1}}`)})
	d.clear("d.c", &write{record: at(7), identity: "x", delta: deltaOf(t, `{updatedFields: {"a.b": 1}}`), misfits: []string{"a.b"}})
	requireHeld(5)
	d.clear("d.c", &write{record: at(8), identity: "x", delta: deltaOf(t, `{updatedFields: {a: 1}}`)})
	requireHeld(6)
	d.partitions[partition{topic: "t"}].heard = time.Now().Add(-2 * patience)
	_, err := d.Held()
	require.ErrorContains(t, err, "mongosink.diverged")
}

// FuzzEvents holds that no bytes make the handler panic or write a malformed document.
func FuzzEvents(f *testing.F) {
	f.Add([]byte(parse(f, `{operationType: "update", documentKey: {_id: 1}, clusterTime: Timestamp(1, 1), updateDescription: {
		updatedFields: {"a.1.b": "x", "": 1, z: /a/}, removedFields: ["c.d"], truncatedArrays: [{field: "a", newSize: 2}], disambiguatedPaths: {"c.d": ["c.d"]}}}`)))
	before := parse(f, `{_id: 1, a: [0, {b: 1}, 2], "c.d": 1}`)
	f.Fuzz(func(t *testing.T, raw []byte) {
		value, err := toDocument(raw)
		if err != nil {
			return
		}
		e, _ := readEvent(value)
		if w, err := (changeRules{dropNulls: true}).write(e, false); err == nil && w.delta != nil {
			require.True(t, wellFormed(w.delta.apply(before).document, 0))
		}
	})
}

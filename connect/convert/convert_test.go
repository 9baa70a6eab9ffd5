package convert

import (
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/data"
)

const order = `{"schema":{"type":"struct","fields":[{"type":"int16","optional":false,"field":"id"},` +
	`{"type":"string","optional":true,"default":"n","field":"name"},{"type":"double","optional":true,"field":"none"},` +
	`{"type":"bytes","optional":false,"name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"2"},"field":"price"},` +
	`{"type":"int64","optional":false,"name":"org.apache.kafka.connect.data.Timestamp","version":1,"field":"at"},` +
	`{"type":"array","items":{"type":"float","optional":false},"optional":false,"field":"list"},` +
	`{"type":"map","keys":{"type":"string","optional":false},"values":{"type":"boolean","optional":false},"optional":false,"field":"flags"},` +
	`{"type":"map","keys":{"type":"int32","optional":false},"values":{"type":"bytes","optional":false},"optional":false,"field":"pairs"},` +
	`{"type":"struct","fields":[{"type":"int8","optional":false,"field":"z"}],"optional":true,"field":"inner"}],"optional":false,"name":"shop.Order"},` +
	`"payload":{"id":7,"name":"x","none":null,"price":"+wU=","at":1000,"list":[1.5],"flags":{"a":true},"pairs":[[1,"AQ=="]],"inner":{"z":-1}}}`

var withSchemas = jsonConverter{envelope: true, orDefault: true}

func orderAsAvro(t testing.TB) (schema string, body []byte) {
	typed, err := withSchemas.Decode(t.Context(), Place{}, []byte(order))
	require.NoError(t, err)
	schema, err = avroSchemaOf(typed.Schema, true)
	require.NoError(t, err)
	writer := avroWriter{Writer: avro.NewWriter(nil, 0)}
	require.NoError(t, writer.write(typed.Schema, typed.Value, 0))
	return schema, writer.Buffer()
}

func TestAnotherLibraryReadsOurAvro(t *testing.T) {
	text, body := orderAsAvro(t)
	schema, err := avro.ParseWithCache(text, "", &avro.SchemaCache{})
	require.NoError(t, err)
	var got map[string]any
	require.NoError(t, avro.Unmarshal(schema, body, &got))
	require.Equal(t, map[string]any{
		"id": 7, "name": "x", "none": nil, "price": big.NewRat(-1275, 100), "at": time.UnixMilli(1000).UTC(), "list": []any{float32(1.5)},
		"flags": map[string]any{"a": true}, "pairs": []any{map[string]any{"key": 1, "value": []byte{1}}},
		"inner": map[string]any{unnamedRecord: map[string]any{"z": -1}},
	}, got)
}

func TestAvroKeepsSchemaAndValueAndRefusesEveryCut(t *testing.T) {
	text, body := orderAsAvro(t)
	plan, err := planAvro(text)
	require.NoError(t, err)
	typed, err := plan.decode(body)
	require.NoError(t, err)
	back, err := withSchemas.Encode(t.Context(), Place{}, typed)
	require.NoError(t, err)
	require.Equal(t, order, string(back))
	for end := range body {
		_, err := plan.decode(body[:end])
		require.Error(t, err, "cut at %d", end)
	}
	_, err = plan.decode(append(body, 0))
	require.Error(t, err)
}

const foreign = `{"type":"record","name":"R","namespace":"n","fields":[{"name":"e","type":{"type":"enum","name":"E","symbols":["A","B"]}},` +
	`{"name":"again","type":"E"},{"name":"f","type":{"type":"fixed","name":"F","size":1}},{"name":"u","type":["null","long","string"]}]}`

func TestReadsAvroThatConnectNeverWrites(t *testing.T) {
	body, err := avro.Marshal(avro.MustParse(foreign), map[string]any{"e": "B", "again": "A", "f": [1]byte{1}, "u": "s"})
	require.NoError(t, err)
	plan, err := planAvro(foreign)
	require.NoError(t, err)
	typed, err := plan.decode(body)
	require.NoError(t, err)
	text, err := jsonConverter{}.Encode(t.Context(), Place{}, typed)
	require.NoError(t, err)
	require.JSONEq(t, `{"e":"B","again":"A","f":"AQ==","u":{"long":null,"string":"s"}}`, string(text))
}

func TestRefusesWhatWouldLoseDataOrCostTooMuch(t *testing.T) {
	for input, want := range map[string]string{
		strings.Repeat("[", 1e6):                     "levels deep",
		strings.Repeat(" ", data.MaxBytes+1):         "larger than",
		`{"schema":null,"payload":1} 2`:              "more follows",
		`{"schema":null,"payload":1e999}`:            "fits float64",
		`{"schema":{"type":"int8"},"payload":300}`:   "fits int8",
		`{"schema":{"type":"int8"},"payload":"one"}`: "found string",
		`{"schema":{"type":"bytes","name":"` + data.DecimalName + `"},"payload":1e999999999}`: "digits",
	} {
		_, err := withSchemas.Decode(t.Context(), Place{}, []byte(input))
		require.ErrorContains(t, err, want)
	}
	_, err := planAvro(`{"type":"record","name":"L","fields":[{"name":"next","type":["null","L"]}]}`)
	require.ErrorContains(t, err, "holds itself")
	nulls, err := planAvro(`{"type":"array","items":"null"}`)
	require.NoError(t, err)
	_, err = nulls.decode([]byte("\xfe\xff\xff\xff\xff\xff\xff\x7f\x00"))
	require.Error(t, err)
}

// FuzzJSON checks that what is read and written once does not change again.
func FuzzJSON(f *testing.F) {
	f.Add([]byte(order))
	f.Add([]byte(`{"schema":null,"payload":{"a":[1,2.5,"😀",null]}}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		typed, err := withSchemas.Decode(t.Context(), Place{}, raw)
		if err != nil {
			return
		}
		once, err := withSchemas.Encode(t.Context(), Place{}, typed)
		if err != nil {
			return
		}
		typed, err = withSchemas.Decode(t.Context(), Place{}, once)
		require.NoError(t, err)
		twice, err := withSchemas.Encode(t.Context(), Place{}, typed)
		require.NoError(t, err)
		require.Equal(t, string(once), string(twice))
	})
}

// FuzzAvro checks that whatever is read fits the schema that comes with it.
func FuzzAvro(f *testing.F) {
	schema, body := orderAsAvro(f)
	f.Add(schema, body)
	f.Add(foreign, []byte{2, 0, 1, 2, 4})
	f.Fuzz(func(t *testing.T, schema string, body []byte) {
		plan, err := planAvro(schema)
		if err != nil {
			return
		}
		if typed, err := plan.decode(body); err == nil && typed.Value != nil && typed.Schema.Name != data.TimeName {
			_, err = typed.Schema.ToPhysical(typed.Value)
			require.NoError(t, err)
		}
	})
}

// FuzzHeader checks that any header can be read and written again.
func FuzzHeader(f *testing.F) {
	for _, seed := range []string{"1.50", "-1e30", "2023-12-30", "11:22:33.044Z", "text"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		typed, err := simpleHeader.Decode(t.Context(), Place{}, raw)
		require.NoError(t, err)
		_, err = simpleHeader.Encode(t.Context(), Place{}, typed)
		require.NoError(t, err)
	})
}

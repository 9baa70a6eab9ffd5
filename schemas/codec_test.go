package schemas

import (
	"bytes"
	"encoding/hex"
	"math"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// plain is the record as a general Avro library sees it.
type plain struct {
	Kind      string `avro:"kind"`
	Run       int64  `avro:"run"`
	Seq       int64  `avro:"sequence"`
	Time      int64  `avro:"clusterTime"`
	Namespace string `avro:"namespace"`
	Key       []byte `avro:"documentKey"`
	Body      []byte `avro:"body"`
	// Later is in no schema of today.
	Later string `avro:"later"`
}

var prefix = []byte{0, 0, 0, 1, 2}

const schemaID = 258

var sample = Record{
	Kind: Update, Run: 1 << 60, Seq: 300, Time: 1767225600<<32 | 4, Namespace: "shop.orders",
	Key: []byte("\x0e\x00\x00\x00\x10_id\x00\x07\x00\x00\x00\x00"), Body: []byte("\x05\x00\x00\x00\x00"),
}

func parse(t testing.TB, text string) (*avro.RecordSchema, *Decoder) {
	t.Helper()
	schema, err := parseRecord(text)
	require.NoError(t, err)
	decoder, err := NewDecoder(text)
	require.NoError(t, err)
	return schema, decoder
}

func symbols(schema *avro.RecordSchema) []string {
	return schema.Fields()[0].Type().(*avro.EnumSchema).Symbols()
}

func encodePlainly(t testing.TB, schema avro.Schema, kind string, r Record) []byte {
	t.Helper()
	encoded, err := avro.Marshal(schema, plain{kind, r.Run, r.Seq, int64(r.Time), string(r.Namespace), r.Key, r.Body, "text"})
	require.NoError(t, err)
	return append(bytes.Clone(prefix), encoded...)
}

func TestCodecAgreesWithAnAvroLibrary(t *testing.T) {
	schema, decoder := parse(t, Stream)
	require.Len(t, symbols(schema), int(kindCount))
	for kind, symbol := range symbols(schema) {
		for _, n := range []int64{0, 1, -1, 63, 64, 8191, 8192, math.MaxInt64, math.MinInt64} {
			record := Record{
				Kind: Kind(kind), Run: n, Seq: ^n, Time: mongodb.Time(n), Namespace: "é.注文",
				Key: []byte{}, Body: bytes.Repeat([]byte{0x80}, int(n&0x3fff)),
			}
			theirs := encodePlainly(t, schema, symbol, record)
			require.Equal(t, theirs, record.Append(nil, schemaID))
			var decoded Record
			require.NoError(t, decoder.Decode(theirs, &decoded))
			require.Equal(t, record, decoded)
		}
	}
}

// Topics outlive releases, so these bytes and numbers may never change.
func TestVersion1StaysReadable(t *testing.T) {
	golden, err := hex.DecodeString("0000000102" + "04" + "808080808080808020" + "d804" + "8880808080c0dcd5d201" +
		"1673686f702e6f7264657273" + "1c0e000000105f6964000700000000" + "0a0500000000")
	require.NoError(t, err)
	schema, decoder := parse(t, Stream)
	id, err := SchemaID(golden)
	require.NoError(t, err)
	require.EqualValues(t, schemaID, id)
	var decoded Record
	require.NoError(t, decoder.Decode(golden, &decoded))
	require.Equal(t, sample, decoded)

	kinds := []Kind{
		Unknown, Insert, Update, Replace, Delete, Create, Drop, Rename, Modify, CreateIndexes, DropIndexes, DropDatabase,
		CopyBegin, Range, CopyEnd, VerifyBegin, Digest, Check, VerifyEnd, Open, Close, Watermark, Fragment, LastFragment, Accounts,
	}
	names := strings.Fields(`UNKNOWN INSERT UPDATE REPLACE DELETE CREATE DROP RENAME MODIFY CREATE_INDEXES DROP_INDEXES DROP_DATABASE
		COPY_BEGIN RANGE COPY_END VERIFY_BEGIN DIGEST CHECK VERIFY_END OPEN CLOSE WATERMARK FRAGMENT LAST_FRAGMENT ACCOUNTS`)
	require.Len(t, kinds, int(kindCount))
	for number, kind := range kinds {
		require.EqualValues(t, number, kind)
		require.Equal(t, names[number], symbols(schema)[number])
	}
}

func decode(decoder *Decoder, value []byte) (record Record, err error) {
	if _, err = SchemaID(value); err == nil {
		err = decoder.Decode(value, &record)
	}
	return record, err
}

func TestRecordOfTheWrongLengthIsMalformed(t *testing.T) {
	_, decoder := parse(t, Stream)
	whole := sample.Append(nil, schemaID)
	for length := range whole {
		_, err := decode(decoder, whole[:length])
		require.ErrorIs(t, err, ErrMalformed, "cut to %d bytes", length)
	}
	_, err := decode(decoder, append(whole, 0))
	require.ErrorIs(t, err, ErrMalformed)
}

func TestLaterSchemaMayAddFieldsAndKinds(t *testing.T) {
	end := strings.LastIndex(Stream, "]")
	later := Stream[:end] + `, {"name": "later", "type": "string", "default": ""}` + Stream[end:]
	today, _ := parse(t, Stream)
	last := `"` + symbols(today)[kindCount-1] + `"`
	schema, decoder := parse(t, strings.Replace(later, last, last+`, "NEW"`, 1))

	decoded, err := decode(decoder, encodePlainly(t, schema, "UPDATE", sample))
	require.NoError(t, err)
	require.Equal(t, sample, decoded)

	decoded, err = decode(decoder, encodePlainly(t, schema, "NEW", sample))
	require.NoError(t, err)
	require.Equal(t, Unknown, decoded.Kind)
}

func TestSchemaThatMovesAnythingIsRefused(t *testing.T) {
	for _, text := range []string{
		"", `"string"`,
		strings.Replace(Stream, "StreamRecord", "Other", 1),
		strings.Replace(Stream, `"run", "type": "long"`, `"run", "type": "string"`, 1),
		strings.Replace(Stream, `{"name": "run"`, `{"name": "first", "type": "long"}, {"name": "run"`, 1),
		strings.Replace(Stream, `"INSERT", "UPDATE"`, `"UPDATE", "INSERT"`, 1),
	} {
		_, err := NewDecoder(text)
		require.Error(t, err, text)
	}
}

func FuzzDecode(f *testing.F) {
	_, decoder := parse(f, Stream)
	f.Add(sample.Append(nil, schemaID))
	f.Add(append(bytes.Clone(prefix), bytes.Repeat([]byte{0xff}, 40)...))
	f.Fuzz(func(t *testing.T, value []byte) {
		record, err := decode(decoder, value)
		if err != nil {
			require.ErrorIs(t, err, ErrMalformed)
			return
		}
		again, err := decode(decoder, record.Append(nil, schemaID))
		require.NoError(t, err)
		require.Equal(t, record, again)
		if _, rest, err := SplitRange(record.Body); err == nil {
			require.True(t, bytes.HasSuffix(record.Body, rest))
		}
	})
}

package mongodb

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
)

func TestParseTime(t *testing.T) {
	const newYear = 1767225600 << 32
	for text, want := range map[string]Time{
		"1767225600:4": newYear | 4, "  1767225600:4\r\n": newYear | 4, "4294967295:4294967295": math.MaxUint64,
		"2026-01-01T00:00:00Z": newYear | math.MaxUint32, "2026-01-01t02:00:00.5+02:00": newYear | math.MaxUint32,
	} {
		got, err := ParseTime(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "1767225600", "1:", ":1", "-1:1", "1:2:3", "4294967296:0", "2026-01-01", "1969-01-01T00:00:00Z", "2200-01-01T00:00:00Z"} {
		_, err := ParseTime(text)
		require.ErrorContains(t, err, "SECONDS:COUNTER", text)
	}
}

func TestTimeSurvivesJSONAndBSON(t *testing.T) {
	type holder struct{ At Time }
	want := holder{4_000_000_000<<32 | 7}
	text, err := json.Marshal(want)
	require.NoError(t, err)
	require.JSONEq(t, `{"At": "4000000000:7"}`, string(text))
	raw, err := bson.Marshal(want)
	require.NoError(t, err)
	seconds, counter := bson.Raw(raw).Lookup("at").Timestamp()
	require.Equal(t, []uint32{4_000_000_000, 7}, []uint32{seconds, counter})

	var fromJSON, fromBSON holder
	require.NoError(t, json.Unmarshal(text, &fromJSON))
	require.NoError(t, bson.Unmarshal(raw, &fromBSON))
	require.Equal(t, []holder{want, want}, []holder{fromJSON, fromBSON})
}

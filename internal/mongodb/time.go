package mongodb

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Time is a cluster time: seconds in the high half, a counter in the low one.
// Its text form is "SECONDS:COUNTER".
type Time uint64

// TimeOf reads a BSON timestamp. Any other value gives zero.
func TimeOf(value bson.RawValue) Time {
	if value.Type != bson.TypeTimestamp {
		return 0
	}
	return Time(binary.LittleEndian.Uint64(value.Value))
}

// ParseTime reads the text form, or an RFC 3339 instant, which stands for the
// last cluster time within that second.
func ParseTime(text string) (Time, error) {
	text = strings.TrimSpace(text)
	if instant, err := time.Parse(time.RFC3339, strings.ToUpper(text)); err == nil && instant.Unix() > 0 && instant.Unix() < 1<<32 {
		return Time(instant.Unix())<<32 | (1<<32 - 1), nil
	}
	high, low, _ := strings.Cut(text, ":")
	seconds, errSeconds := strconv.ParseUint(high, 10, 32)
	counter, errCounter := strconv.ParseUint(low, 10, 32)
	if errSeconds != nil || errCounter != nil {
		return 0, fmt.Errorf("%q is not a time: write SECONDS:COUNTER, such as 1767225600:4, or an instant such as 2026-01-01T00:00:00Z", text)
	}
	return Time(seconds<<32 | counter), nil
}

// CheckTime says why ParseTime cannot read a text.
func CheckTime(text string) error {
	_, err := ParseTime(text)
	return err
}

// Wall is the second in which the cluster time lies.
func (t Time) Wall() time.Time { return time.Unix(int64(t>>32), 0).UTC() }

func (t Time) String() string { return fmt.Sprintf("%d:%d", t>>32, uint32(t)) }

// MarshalText gives the text form.
func (t Time) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads what ParseTime reads.
func (t *Time) UnmarshalText(text []byte) (err error) {
	*t, err = ParseTime(string(text))
	return err
}

// MarshalBSONValue gives a BSON timestamp.
func (t Time) MarshalBSONValue() (byte, []byte, error) {
	return byte(bson.TypeTimestamp), binary.LittleEndian.AppendUint64(nil, uint64(t)), nil
}

// UnmarshalBSONValue reads a BSON timestamp.
func (t *Time) UnmarshalBSONValue(kind byte, value []byte) error {
	*t = TimeOf(bson.RawValue{Type: bson.Type(kind), Value: value})
	return nil
}

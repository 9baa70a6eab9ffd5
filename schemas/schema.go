package schemas

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"

	"github.com/hamba/avro/v2"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// Stream is the Avro schema of the stream's values.
//
//go:embed stream.avsc
var Stream string

// NewDecoder returns a decoder for records written with a schema. That schema
// must be Stream, or Stream with fields and kinds added at the end.
func NewDecoder(writerSchema string) (*Decoder, error) {
	ours, err := parseRecord(Stream)
	if err != nil {
		return nil, err
	}
	theirs, err := parseRecord(writerSchema)
	if err != nil {
		return nil, err
	}
	if err := Extends(theirs, ours); err != nil {
		return nil, err
	}
	return &Decoder{extended: len(theirs.Fields()) > len(ours.Fields()), namespaces: map[string]mongodb.Namespace{}}, nil
}

// IsStream reports whether a schema is some version of the stream's.
func IsStream(schema avro.Schema) bool {
	record, ok := schema.(*avro.RecordSchema)
	return ok && record.FullName() == "lifeboat.StreamRecord"
}

// Extends says why later is not earlier with fields and kinds added at the end.
// That is the only change which a reader by position, as ours is, survives.
func Extends(later, earlier avro.Schema) error {
	if !IsStream(later) || !IsStream(earlier) {
		return errors.New("it does not describe lifeboat.StreamRecord")
	}
	fields := later.(*avro.RecordSchema).Fields()
	for i, field := range earlier.(*avro.RecordSchema).Fields() {
		if i >= len(fields) || !keeps(fields[i], field) {
			return fmt.Errorf("its field %d is not %s of type %s", i+1, field.Name(), field.Type().Type())
		}
	}
	return nil
}

func parseRecord(text string) (*avro.RecordSchema, error) {
	schema, err := avro.ParseWithCache(text, "", &avro.SchemaCache{})
	if err != nil {
		return nil, fmt.Errorf("it is not an Avro schema: %w", err)
	}
	record, ok := schema.(*avro.RecordSchema)
	if !ok {
		return nil, errors.New("it does not describe a record")
	}
	return record, nil
}

func keeps(theirs, ours *avro.Field) bool {
	if theirs.Name() != ours.Name() || theirs.Type().Type() != ours.Type().Type() {
		return false
	}
	ourEnum, isEnum := ours.Type().(*avro.EnumSchema)
	theirEnum, _ := theirs.Type().(*avro.EnumSchema)
	if !isEnum {
		return theirs.Type().Fingerprint() == ours.Type().Fingerprint()
	}
	shared := min(len(ourEnum.Symbols()), len(theirEnum.Symbols()))
	return slices.Equal(ourEnum.Symbols()[:shared], theirEnum.Symbols()[:shared])
}

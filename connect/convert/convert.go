// Package convert turns values into the bytes of Kafka records and back, as
// Kafka Connect's converters do. Errors name fields, but quote no values.
package convert

import (
	"context"
	"fmt"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

// Converter is one format. Nil bytes are Kafka's null. Calls must not overlap.
type Converter interface {
	Encode(context.Context, Place, data.Typed) ([]byte, error)
	Decode(context.Context, Place, []byte) (data.Typed, error)
}

// Place is where the bytes lie.
type Place struct {
	Topic string
	IsKey bool
	// Registry is the site's own.
	Registry *registry.Client
}

// RetriableError says that the fault lies with a service, not with the record.
type RetriableError struct{ error }

func (e RetriableError) Unwrap() error { return e.error }

const java = "org.apache.kafka.connect."

// The classes that a connector uses unless it names others.
const (
	JSONClass         = java + "json.JsonConverter"
	SimpleHeaderClass = java + "storage.SimpleHeaderConverter"
)

// Converters are those for keys and values.
var Converters = append(common(plugin.Converter), class(plugin.Converter, "io.confluent.connect.avro.AvroConverter", newAvro, avroKeys...))

// HeaderConverters are those for headers.
var HeaderConverters = append(common(plugin.HeaderConverter), class(plugin.HeaderConverter, SimpleHeaderClass, fixed(simpleHeader)))

func common(kind plugin.Kind) plugin.Set[Converter] {
	return plugin.Set[Converter]{
		class(kind, JSONClass, newJSON, jsonKeys...),
		class(kind, java+"storage.StringConverter", fixed(text), encoding, noSchemas),
		class(kind, java+"converters.ByteArrayConverter", fixed(byteArray), noSchemas),
		class(kind, java+"converters.BooleanConverter", fixed(binaryOf[bool]()), noSchemas),
		class(kind, java+"converters.ShortConverter", fixed(binaryOf[int16]()), noSchemas),
		class(kind, java+"converters.IntegerConverter", fixed(binaryOf[int32]()), noSchemas),
		class(kind, java+"converters.LongConverter", fixed(binaryOf[int64]()), noSchemas),
		class(kind, java+"converters.FloatConverter", fixed(binaryOf[float32]()), noSchemas),
		class(kind, java+"converters.DoubleConverter", fixed(binaryOf[float64]()), noSchemas),
	}
}

// noSchemas is in so many configurations that it is accepted where it means nothing.
var noSchemas = config.Bool("schemas.enable").Doc("Has no effect on this converter, as in Kafka Connect.")

func class(kind plugin.Kind, name string, build func(config.Values) (Converter, error), keys ...config.Definition) plugin.Class[Converter] {
	return plugin.Class[Converter]{Name: name, Kind: kind, Keys: keys, New: build}
}

func fixed(c Converter) func(config.Values) (Converter, error) {
	return func(config.Values) (Converter, error) { return c, nil }
}

var errTooLarge = fmt.Errorf("larger than the limit of %d MiB", data.MaxBytes>>20)

func inField(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("field %q: %w", name, err)
}

package convert

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/hamba/avro/v2"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

var (
	registryURL = config.Password("schema.registry.url").Doc("The registry, with any user and password. Blank means the site's own.")
	metaData    = config.Bool("connect.meta.data").Default(true).Doc("Keep Connect's names, versions and parameters in the Avro schema.")
	keepNulls   = config.Bool("ignore.default.for.nullables").Default(false).Doc("Write null as null, not as the field's default.")
	avroKeys    = []config.Definition{registryURL, metaData, keepNulls, noSchemas}
)

const (
	// avroPrefix is the length of the zero byte and the schema id before each value.
	avroPrefix   = 5
	cachedAtMost = 1000
)

type avroConverter struct {
	registry        *registry.Client
	meta, keepNulls bool
	ids             map[[2]string]int
	plans           map[int]*avroPlan
	// last and lastText spare a run of records with one schema its translation.
	last     *data.Schema
	lastText string
}

func newAvro(options config.Values) (_ Converter, err error) {
	c := &avroConverter{meta: metaData.Get(options), keepNulls: keepNulls.Get(options), ids: map[[2]string]int{}, plans: map[int]*avroPlan{}}
	if url := registryURL.Get(options); url != "" {
		c.registry, err = registry.NewClient(url)
	}
	return c, err
}

func (c *avroConverter) Encode(ctx context.Context, place Place, typed data.Typed) ([]byte, error) {
	if typed.Value == nil {
		return nil, nil
	}
	if typed.Schema == nil {
		return nil, errors.New("AvroConverter needs a value with a schema")
	}
	// The top level is never a union: null there is a tombstone.
	top := *typed.Schema
	top.Optional = false
	writer := avroWriter{avro.NewWriter(nil, 256), c.keepNulls}
	if err := writer.write(&top, typed.Value, 0); err != nil {
		return nil, err
	}
	if typed.Schema != c.last {
		text, err := avroSchemaOf(&top, c.meta)
		if err != nil {
			return nil, err
		}
		c.last, c.lastText = typed.Schema, text
	}
	id, err := c.register(ctx, place)
	body := writer.Buffer()
	if raw, ok := typed.Value.([]byte); ok {
		body = raw
	}
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body...), err
}

func (c *avroConverter) register(ctx context.Context, place Place) (int, error) {
	subject := place.Topic + "-value"
	if place.IsKey {
		subject = place.Topic + "-key"
	}
	key := [2]string{subject, c.lastText}
	if id, ok := c.ids[key]; ok {
		return id, nil
	}
	id, err := cmp.Or(c.registry, place.Registry).Register(ctx, subject, c.lastText)
	if err != nil {
		return 0, RetriableError{err}
	}
	remember(c.ids, key, id)
	return id, nil
}

func remember[K comparable, V any](cache map[K]V, key K, value V) {
	if len(cache) >= cachedAtMost {
		clear(cache)
	}
	cache[key] = value
}

func (c *avroConverter) Decode(ctx context.Context, place Place, raw []byte) (data.Typed, error) {
	if raw == nil {
		return data.Typed{}, nil
	}
	if len(raw) < avroPrefix || raw[0] != 0 {
		return data.Typed{}, errors.New("not Avro in the registry's wire format, which starts with a zero byte and a schema id")
	}
	id := int(binary.BigEndian.Uint32(raw[1:]))
	plan := c.plans[id]
	if plan == nil {
		text, err := cmp.Or(c.registry, place.Registry).Schema(ctx, id)
		if errors.Is(err, registry.ErrUnknownSchema) {
			return data.Typed{}, err
		} else if err != nil {
			return data.Typed{}, RetriableError{err}
		}
		if plan, err = planAvro(text); err != nil {
			return data.Typed{}, fmt.Errorf("schema %d: %w", id, err)
		}
		remember(c.plans, id, plan)
	}
	return plan.decode(raw[avroPrefix:])
}

type avroWriter struct {
	*avro.Writer
	keepNulls bool
}

func (w avroWriter) write(schema *data.Schema, value any, depth int) error {
	if schema == nil || depth > data.MaxDepth {
		return fmt.Errorf("a part of the value has no schema, or is %w", data.ErrTooDeep)
	}
	if value == nil && (!w.keepNulls || !schema.Optional) {
		value = schema.Default
	}
	switch {
	// Null comes first in a union, unless the schema has a default.
	case schema.Optional && (value == nil) == (schema.Default == nil):
		w.WriteLong(0)
	case schema.Optional:
		w.WriteLong(1)
	case value == nil:
		return data.ErrRequired
	}
	if value == nil {
		return nil
	}
	value, err := schema.ToPhysical(value)
	if err != nil {
		return err
	}
	return w.writePhysical(schema, value, depth+1)
}

func (w avroWriter) writePhysical(schema *data.Schema, value any, depth int) (err error) {
	switch v := value.(type) {
	case bool:
		w.WriteBool(v)
	case float32:
		w.WriteFloat(v)
	case float64:
		w.WriteDouble(v)
	case string:
		w.WriteString(v)
	case []byte:
		w.WriteBytes(v)
	case []any:
		return writeBlock(w, v, func(item any) error { return w.write(schema.Values, item, depth) })
	case *data.Map:
		return writeBlock(w, v.Entries(), func(e data.Entry) error {
			return cmp.Or(w.write(schema.Keys, e.Key, depth), w.write(schema.Values, e.Value, depth))
		})
	case *data.Struct:
		for i, field := range schema.Fields {
			err = cmp.Or(err, inField(field.Name, w.write(field.Schema, v.Values[i], depth)))
		}
	default:
		n, _ := data.Int64(v)
		w.WriteLong(n)
	}
	return err
}

func writeBlock[T any](w avroWriter, items []T, write func(T) error) error {
	if len(items) > 0 {
		w.WriteLong(int64(len(items)))
	}
	for _, item := range items {
		if err := write(item); err != nil {
			return err
		}
		if w.Buffered() > data.MaxBytes {
			return errTooLarge
		}
	}
	w.WriteLong(0)
	return nil
}

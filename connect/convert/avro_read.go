package convert

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"

	"github.com/lifeboat-dr/lifeboat/connect/data"
)

var errBadAvro = errors.New("the Avro data is cut short, or does not match its schema")

// avroCursor reads Avro's binary form and keeps the first error. The library's
// reader hides a truncated value and allocates whatever count it is told.
type avroCursor struct {
	rest []byte
	// budget bounds the values read, since some take no bytes.
	budget int
	err    error
}

func (p *avroPlan) decode(raw []byte) (data.Typed, error) {
	if len(raw) > data.MaxBytes {
		return data.Typed{}, errTooLarge
	}
	if p.kind == "bytes" && p.schema.Name != data.DecimalName {
		return data.Typed{Schema: p.schema, Value: raw}, nil
	}
	c := avroCursor{rest: raw, budget: maxAvroTypes + 4*len(raw)}
	value := c.read(p, 0)
	c.require(len(c.rest) == 0)
	return data.Typed{Schema: p.schema, Value: value}, c.err
}

func (c *avroCursor) require(ok bool) bool {
	if !ok {
		c.err = cmp.Or(c.err, errBadAvro)
	}
	return c.err == nil
}

func (c *avroCursor) long() int64 {
	n, size := binary.Varint(c.rest)
	if !c.require(size > 0) {
		return 0
	}
	c.rest = c.rest[size:]
	return n
}

// take gives zeros after an error, enough for any number.
func (c *avroCursor) take(n int64) (taken []byte) {
	if !c.require(n >= 0 && n <= int64(len(c.rest))) {
		return make([]byte, 8)
	}
	taken, c.rest = c.rest[:n:n], c.rest[n:]
	return taken
}

func (c *avroCursor) choose(count int) (index int64, ok bool) {
	index = c.long()
	return index, c.require(index >= 0 && index < int64(count))
}

func (c *avroCursor) blocks(item func()) {
	for count := c.long(); count != 0; count = c.long() {
		if count < 0 {
			count = -count
			c.long() // the block's size in bytes
		}
		for ; count > 0 && c.err == nil; count-- {
			item()
		}
	}
}

func (c *avroCursor) read(p *avroPlan, depth int) any {
	if c.budget--; !c.require(c.budget >= 0 && depth <= data.MaxDepth) {
		return nil
	}
	if p.kind == "optional" || p.kind == "union" {
		return c.readUnion(p, depth)
	}
	value := c.physical(p, depth+1)
	if c.err == nil {
		value, c.err = p.schema.FromPhysical(value)
	}
	return value
}

func (c *avroCursor) readUnion(p *avroPlan, depth int) any {
	index, ok := c.choose(len(p.parts))
	if !ok {
		return nil
	}
	value := c.read(p.parts[index], depth)
	if value == nil || p.kind == "optional" {
		return value
	}
	c.budget -= len(p.parts)
	union := &data.Struct{Schema: p.schema, Values: make([]any, len(p.schema.Fields))}
	union.Values[p.schema.Index(p.parts[index].branchName())] = value
	return union
}

func (c *avroCursor) physical(p *avroPlan, depth int) any {
	switch p.kind {
	case "boolean":
		return c.take(1)[0] != 0
	case "int", "long":
		value, fits := data.Integer(p.schema.Type, c.long())
		c.require(fits)
		return value
	case "float":
		return math.Float32frombits(binary.LittleEndian.Uint32(c.take(4)))
	case "double":
		return math.Float64frombits(binary.LittleEndian.Uint64(c.take(8)))
	case "bytes":
		return c.take(c.long())
	case "fixed":
		return c.take(p.size)
	case "string":
		return string(c.take(c.long()))
	case "enum":
		if index, ok := c.choose(len(p.symbols)); ok && c.require(data.TypeOf(p.symbols[index]) == data.TypeString) {
			return p.symbols[index]
		}
	case "record":
		values, _ := mapSlice(p.parts, func(field *avroPlan) (any, error) { return c.read(field, depth), nil })
		return &data.Struct{Schema: p.schema, Values: values}
	case "array":
		items := []any{}
		c.blocks(func() { items = append(items, c.read(p.parts[0], depth)) })
		return items
	case "map":
		entries := data.NewHashMap(data.DefaultCapacity)
		c.blocks(func() { entries.Put(string(c.take(c.long())), c.read(p.parts[0], depth)) })
		return entries
	case "entries":
		entries := data.NewHashMap(data.DefaultCapacity)
		c.blocks(func() { entries.Put(c.read(p.parts[0], depth), c.read(p.parts[1], depth)) })
		return entries
	}
	return nil
}

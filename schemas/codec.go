package schemas

import (
	"encoding/binary"
	"errors"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// An Avro long is the zig-zag varint that encoding/binary reads and writes, and
// the record has nothing else. Going without an Avro reader leaves documents
// where the fetch put them, uncopied.

// ErrMalformed means that bytes are not a stream record.
var ErrMalformed = errors.New("not a whole stream record")

// wirePrefix is the registry's magic byte and schema id.
const wirePrefix = 5

// Append encodes the record in the schema registry's wire format.
func (r *Record) Append(dst []byte, schemaID uint32) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, 0), schemaID)
	dst = binary.AppendVarint(dst, int64(r.Kind))
	dst = binary.AppendVarint(dst, r.Run)
	dst = binary.AppendVarint(dst, r.Seq)
	dst = binary.AppendVarint(dst, int64(r.Time))
	dst = append(binary.AppendVarint(dst, int64(len(r.Namespace))), r.Namespace...)
	dst = append(binary.AppendVarint(dst, int64(len(r.Key))), r.Key...)
	return append(binary.AppendVarint(dst, int64(len(r.Body))), r.Body...)
}

// SchemaID reads the id of the schema that a record was written with.
func SchemaID(value []byte) (uint32, error) {
	if len(value) < wirePrefix || value[0] != 0 {
		return 0, ErrMalformed
	}
	return binary.BigEndian.Uint32(value[1:]), nil
}

// Decoder reads records that were written with one schema.
type Decoder struct {
	// extended says that the writer's schema has fields after ours.
	extended   bool
	namespaces map[string]mongodb.Namespace
}

// mostNamespaces bounds the names that a Decoder keeps to save allocating them.
const mostNamespaces = 1 << 16

// Decode reads a value that SchemaID accepted. The record points into it.
func (d *Decoder) Decode(value []byte, into *Record) error {
	in := reader{rest: value[wirePrefix:]}
	kind := in.long()
	into.Run, into.Seq, into.Time = in.long(), in.long(), mongodb.Time(in.long())
	name := in.bytes()
	into.Key, into.Body = in.bytes(), in.bytes()
	if in.failed || len(in.rest) > 0 && !d.extended {
		return ErrMalformed
	}
	into.Kind = Unknown
	if kind > 0 && kind < int64(kindCount) {
		into.Kind = Kind(kind)
	}
	into.Namespace = d.namespace(name)
	return nil
}

func (d *Decoder) namespace(name []byte) mongodb.Namespace {
	if ns, ok := d.namespaces[string(name)]; ok {
		return ns
	}
	if len(d.namespaces) >= mostNamespaces {
		clear(d.namespaces)
	}
	ns := mongodb.Namespace(name)
	d.namespaces[string(ns)] = ns
	return ns
}

type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) long() int64 {
	value, size := binary.Varint(r.rest)
	if size <= 0 {
		r.failed = true
		return 0
	}
	r.rest = r.rest[size:]
	return value
}

func (r *reader) bytes() []byte {
	size := r.long()
	if size < 0 || size > int64(len(r.rest)) {
		r.failed = true
		return nil
	}
	value := r.rest[:size:size]
	r.rest = r.rest[size:]
	return value
}

// Peek reads one record without asking which schema wrote it, for a look at the
// stream that applies nothing. Later schemas only add at the end.
func Peek(value []byte, into *Record) error {
	if _, err := SchemaID(value); err != nil {
		return err
	}
	return (&Decoder{extended: true, namespaces: map[string]mongodb.Namespace{}}).Decode(value, into)
}

package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/schemas"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

// decoders reads records with the schema that each was written with, having
// checked that schema.
type decoders struct {
	registry *registry.Client
	byID     map[uint32]*schemas.Decoder
	// waited is the time spent on schemas that have not come.
	waited time.Duration
}

// schemaGrace is how late a schema may be. MirrorMaker 2 copies the registry's topic beside the stream, in no order.
const schemaGrace = 15 * time.Second

func newDecoders(site *connect.Site) *decoders {
	return &decoders{registry: site.Registry, byID: map[uint32]*schemas.Decoder{}}
}

func (d *decoders) decode(ctx context.Context, value []byte, into *schemas.Record) error {
	id, err := schemas.SchemaID(value)
	if err != nil {
		return err
	}
	decoder := d.byID[id]
	if decoder == nil {
		if decoder, err = d.load(ctx, id); err != nil {
			return err
		}
		d.byID[id] = decoder
	}
	return decoder.Decode(value, into)
}

func (d *decoders) load(ctx context.Context, id uint32) (*schemas.Decoder, error) {
	const pause = 250 * time.Millisecond
	text, err := d.registry.Schema(ctx, int(id))
	for ; errors.Is(err, registry.ErrUnknownSchema) && d.waited < schemaGrace; d.waited += pause {
		time.Sleep(pause)
		text, err = d.registry.Schema(ctx, int(id))
	}
	if errors.Is(err, registry.ErrUnknownSchema) {
		return nil, stop("sink.unknown_schema", fmt.Sprintf("a record has schema id %d, which DR's registry does not know", id),
			"if PROD uses an outside registry, give the mirror its source.schema.registry.url, or import the schema under that id, and restart the sink's task; "+
				"if another program wrote the record, "+rewindRemedy)
	}
	if err != nil {
		return nil, err
	}
	d.waited = 0
	decoder, err := schemas.NewDecoder(text)
	if err != nil {
		return nil, stop("sink.incompatible_schema", fmt.Sprintf("a record has schema id %d, which is not the stream's: %v", id, err), foreignRemedy)
	}
	return decoder, nil
}

const foreignRemedy = "check that the sink's topic is a source's, and stop whatever else writes to it; then " + rewindRemedy

// partition is one partition's records, with the first one decoded.
type partition struct {
	kafka.Partition
	records []kafka.Record
	// afterRecords is the offset that follows the last of them.
	afterRecords int64
	head         schemas.Record
	hasHead      bool
}

// offset is where to read again to get the records that are not yet popped.
func (p *partition) offset() int64 {
	if len(p.records) > 0 {
		return p.records[0].Offset
	}
	return p.afterRecords
}

// peek decodes the next record into head, if one has been fetched.
func (p *partition) peek(ctx context.Context, reader *kafka.Reader, codec *decoders) (bool, error) {
	if p.hasHead {
		return true, nil
	}
	for len(p.records) == 0 {
		fetched, ok, err := reader.Take(p.Partition)
		if !ok || err != nil {
			return false, err
		}
		p.records, p.afterRecords = fetched.Records, fetched.Next
	}
	err := codec.decode(ctx, p.records[0].Value, &p.head)
	if errors.Is(err, schemas.ErrMalformed) {
		err = stop("sink.foreign_record", fmt.Sprintf("partition %d holds something other than a stream record at offset %d", p.Index, p.offset()), foreignRemedy)
	}
	p.hasHead = err == nil
	return p.hasHead, err
}

func (p *partition) pop() {
	p.records, p.hasHead = p.records[1:], false
}

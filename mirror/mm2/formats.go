package mm2

import (
	"encoding/binary"
	"time"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// The records here are MirrorMaker 2's: big-endian numbers, and text after a 16-bit length.
var wire = binary.BigEndian

const formatVersion = 0

func appendText(to []byte, text string) []byte {
	return append(wire.AppendUint16(to, uint16(len(text))), text...)
}

func appendPartition(to []byte, p kafka.Partition) []byte {
	return wire.AppendUint32(appendText(to, p.Topic), uint32(p.Index))
}

// pair is an offset on the source and its counterpart on the target.
type pair struct{ up, down int64 }

func (p pair) append(to []byte) []byte {
	return wire.AppendUint64(wire.AppendUint64(to, uint64(p.up)), uint64(p.down))
}

func heartbeatRecord(source, target string, now time.Time) kafka.Record {
	return kafka.Record{
		Key:   appendText(appendText(nil, source), target),
		Value: wire.AppendUint64(wire.AppendUint16(nil, formatVersion), uint64(now.UnixMilli())),
		Time:  now,
	}
}

// checkpoint is a group's position on both clusters.
type checkpoint struct {
	pair
	metadata string
}

func (c checkpoint) record(group string, copied kafka.Partition) kafka.Record {
	return kafka.Record{
		Key:   appendPartition(appendText(nil, group), copied),
		Value: appendText(c.append(wire.AppendUint16(nil, formatVersion)), c.metadata),
	}
}

// syncRecord says where one record of a source partition was copied to.
func syncRecord(source kafka.Partition, at pair) kafka.Record {
	return kafka.Record{Key: appendPartition(nil, source), Value: at.append(nil)}
}

func parseSync(r kafka.Record) (source kafka.Partition, at pair, ok bool) {
	const lengthSize, indexSize = 2, 4
	if len(r.Value) != 16 || len(r.Key) < lengthSize || len(r.Key) != lengthSize+int(wire.Uint16(r.Key))+indexSize {
		return source, at, false
	}
	end := len(r.Key) - indexSize
	source = kafka.Partition{Topic: string(r.Key[lengthSize:end]), Index: int32(wire.Uint32(r.Key[end:]))}
	at = pair{int64(wire.Uint64(r.Value)), int64(wire.Uint64(r.Value[8:]))}
	return source, at, at.up >= 0 && at.down >= 0
}

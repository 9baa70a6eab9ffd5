package mirror

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// formatVersion is the version of what the mirror keeps in the offsets topic.
const formatVersion = 1

type positionKey struct {
	Cluster   string `json:"cluster,omitempty"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// position is how far one partition is copied.
type position struct {
	Version int `json:"version"`
	// Offset is the next offset to read.
	Offset   int64  `json:"offset"`
	SourceID string `json:"source_topic_id"`
	TargetID string `json:"target_topic_id"`
	// LastOffset and LastSum identify the last record copied, so that a log
	// which was cut back and has grown again is noticed. LastOffset is -1 before
	// the first record.
	LastOffset int64  `json:"last_offset"`
	LastSum    uint32 `json:"last_sum"`
	// FirstPartitions is how many partitions the topic had when copying began.
	// One that was added later must be copied from offset 0.
	FirstPartitions int32 `json:"first_partitions"`
	// Losses counts accepted losses, which makes each incident's id new.
	Losses int `json:"losses"`
}

func (m *mirror) storedPosition(p kafka.Partition) (at position, found bool, err error) {
	if found, err = m.writer.Offset(positionKey{m.flow.Alias, p.Topic, p.Index}, &at); err != nil {
		return at, false, err
	}
	if m.flow.Alias != "" {
		at.Offset++
	}
	return at, found, checkVersion(at.Version)
}

func (m *mirror) toStore(s *share) connect.Offset {
	at := s.at
	if m.flow.Alias != "" {
		at.Offset--
	}
	return connect.Offset{Partition: positionKey{m.flow.Alias, s.Topic, s.Index}, Value: at}
}

func checkVersion(version int) error {
	if version <= formatVersion {
		return nil
	}
	return &connect.Error{
		Code:   "mirror.newer_format",
		Msg:    fmt.Sprintf("the mirror's positions have format %d, and this lifeboat reads up to %d", version, formatVersion),
		Remedy: "upgrade this worker",
	}
}

func checksum(r *kafka.Record) uint32 {
	sum := crc32.ChecksumIEEE(binary.BigEndian.AppendUint64(nil, uint64(r.Time.UnixMilli())))
	return crc32.Update(crc32.Update(sum, crc32.IEEETable, r.Key), crc32.IEEETable, r.Value)
}

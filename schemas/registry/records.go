package registry

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

const (
	// formatVersion is in every value that we write. Confluent's have none.
	formatVersion = 1
	// maxRecordBytes is what a topic with default settings takes.
	maxRecordBytes = 1_000_000
	// contextPrefix starts a subject of one of Confluent's contexts, which
	// have ids of their own.
	contextPrefix = ":."
)

const codeBadRecord = "registry.bad_record"

// The kinds of record in the topic.
const (
	kindSchema        = "SCHEMA"
	kindConfig        = "CONFIG"
	kindMode          = "MODE"
	kindDeleteSubject = "DELETE_SUBJECT"
	kindClearSubject  = "CLEAR_SUBJECT"
	// kindNoop means nothing to other registries, so it can hold our next id.
	kindNoop = "NOOP"
)

var kinds = []string{kindSchema, kindConfig, kindMode, kindDeleteSubject, kindClearSubject, kindNoop}

// recordKey keeps Confluent's field order, since compaction compares bytes.
type recordKey struct {
	Kind    string `json:"keytype"`
	Subject string `json:"subject,omitempty"`
	Version int    `json:"version,omitempty"`
	Magic   int    `json:"magic"`
}

// recordValue has the fields of every kind of record.
type recordValue struct {
	Format  int    `json:"lifeboatFormat"`
	Subject string `json:"subject,omitempty"`
	Version int    `json:"version,omitempty"`
	ID      int    `json:"id,omitempty"`
	*sr.Schema
	Deleted bool   `json:"deleted,omitempty"`
	Level   string `json:"compatibilityLevel,omitempty"`
	Mode    string `json:"mode,omitempty"`
	NextID  int    `json:"nextId,omitempty"`
}

// change is one record. A nil value removes what the key names.
type change struct {
	key   recordKey
	value *recordValue
}

func putVersion(v version) change {
	put := dropVersion(v)
	put.value = &recordValue{Subject: v.Subject, Version: v.Version, ID: v.ID, Schema: &v.Schema, Deleted: v.Deleted}
	return put
}

func dropVersion(v version) change {
	return change{key: recordKey{Kind: kindSchema, Subject: v.Subject, Version: v.Version, Magic: 1}}
}

func (c change) encode() (record kafka.Record, err error) {
	if record.Key, err = json.Marshal(c.key); err != nil || c.value == nil {
		return record, err
	}
	c.value.Format = formatVersion
	record.Value, err = json.Marshal(c.value)
	if len(record.Value) > maxRecordBytes {
		err = refuse(codeTooLarge, "the schema takes %d bytes to store and the limit is %d", len(record.Value), maxRecordBytes)
	}
	return record, err
}

// decodeChange returns the zero change for a record that is not for us.
func decodeChange(topic string, record kafka.Record) (c change, err error) {
	if ours := json.Unmarshal(record.Key, &c.key) == nil && !strings.HasPrefix(c.key.Subject, contextPrefix); !ours {
		return change{}, nil
	}
	if len(record.Value) == 0 {
		return c, nil
	}
	where := fmt.Sprintf("the record at offset %d of the schema topic %s", record.Offset, topic)
	err = json.Unmarshal(record.Value, &c.value)
	if c.value != nil && c.value.Format > formatVersion {
		return c, &fault.Error{
			Code: "registry.newer_format", Remedy: "upgrade lifeboat",
			Msg: fmt.Sprintf("%s has format %d, and this lifeboat reads up to %d", where, c.value.Format, formatVersion),
		}
	}
	unreadable := err != nil || c.value == nil || (c.key.Kind == kindSchema && c.value.Schema == nil)
	if unreadable && slices.Contains(kinds, c.key.Kind) {
		return c, &fault.Error{
			Code: codeBadRecord, Msg: where + " cannot be read", Err: err,
			Remedy: "write a valid value or a tombstone for the key " + string(record.Key),
		}
	}
	return c, nil
}

package mirror

import "time"

// Progress is what one mirror task reports.
type Progress struct {
	// SourceAnswered is when the source cluster last answered.
	SourceAnswered time.Time `json:"source_answered,omitzero"`
	// Records and Bytes count what the task copied since it last started. Bytes
	// are keys, values and headers before compression.
	Records    int64               `json:"records"`
	Bytes      int64               `json:"bytes"`
	Partitions []PartitionProgress `json:"partitions"`
	// Missing lists the entries of `topics` that match no source topic.
	Missing []string `json:"missing,omitempty"`
}

// PartitionProgress is how far one partition is copied. The offsets are the
// source's, and count transaction markers as well as records.
type PartitionProgress struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Position is the next offset to copy.
	Position    int64 `json:"position"`
	SourceStart int64 `json:"source_start"`
	SourceEnd   int64 `json:"source_end"`
	// LastRecordTime is the timestamp of the last record copied since the task started.
	LastRecordTime time.Time `json:"last_record_time,omitzero"`
}

func (m *mirror) report(l layout, shares []*share) {
	progress := Progress{
		SourceAnswered: m.answered, Records: m.records, Bytes: m.bytes, Missing: l.missing,
		Partitions: make([]PartitionProgress, len(shares)),
	}
	for i, s := range shares {
		progress.Partitions[i] = s.progress
		progress.Partitions[i].Position = s.at.Offset
	}
	m.task.Report(progress)
}

package mirror

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// loss is a reason why a partition's copy cannot be continued exactly.
type loss struct {
	code, cause string
	// advice is what to know or do before accepting it.
	advice string
}

// diagnose compares a position with the two topics as they are now.
func (m *mirror) diagnose(ctx context.Context, r *route, s *share) (*loss, error) {
	where := fmt.Sprintf("partition %d of source topic %s", s.Index, s.Topic)
	switch start, end := s.progress.SourceStart, s.progress.SourceEnd; {
	case s.at.SourceID != r.source.ID:
		return &loss{"mirror.topic_recreated",
			"source topic " + s.Topic + " was deleted and made again, or is on another cluster, and records not yet copied are gone",
			"check that " + sourceBrokers.Name() + " names the right cluster"}, nil
	case s.at.TargetID != r.target.ID:
		return &loss{"mirror.topic_recreated",
			"target topic " + r.target.Name + " was deleted, and the records copied to it are gone",
			"find out what deleted it"}, nil
	case s.at.Offset < start:
		return &loss{"mirror.retention_passed",
			fmt.Sprintf("%s dropped offsets %d to %d before they were copied", where, s.at.Offset, start-1),
			"raise the source topic's retention so that it outlasts an outage"}, nil
	case s.at.Offset > end:
		return truncated(fmt.Sprintf("%s ends at offset %d, but was copied up to %d", where, end, s.at.Offset)), nil
	case s.at.LastOffset < start:
		return nil, nil
	}
	last, found, err := m.source.RecordAt(ctx, kafka.Position{Partition: s.Partition, Offset: s.at.LastOffset})
	if err != nil {
		return nil, fmt.Errorf("source cluster: %w", err)
	}
	if found && checksum(&last) == s.at.LastSum || !found && r.settings.Compacts() {
		return nil, nil
	}
	return truncated(fmt.Sprintf("%s no longer holds the record that was copied from offset %d", where, s.at.LastOffset)), nil
}

func truncated(evidence string) *loss {
	return &loss{"mirror.topic_truncated",
		evidence + ", so the source lost records or was restored from a backup",
		"expect duplicates, because the partition will be copied again from its start"}
}

// incident names a route's losses, or is empty if it has none. It is made from
// the stored positions, which stand still while the task is stopped and change
// when the loss is accepted. So it holds for one incident only.
func (r *route) incident() string {
	if !slices.ContainsFunc(r.shares, func(s *share) bool { return s.loss != nil }) {
		return ""
	}
	state := fmt.Append(nil, r.source.ID, " ", r.target.ID)
	for _, s := range r.shares {
		if s.loss != nil || !s.unsaved {
			state = fmt.Appendf(state, " %d %d %d", s.Index, s.at.Offset, s.at.Losses)
		}
	}
	return fmt.Sprintf("loss-%.6x", sha256.Sum256(state))
}

// settle moves partitions past their losses if the operator has accepted them
// all, and otherwise returns the fault that says how to.
func (m *mirror) settle(routes []*route) error {
	var ids, causes []string
	var first *loss
	for _, r := range routes {
		id := r.incident()
		if id == "" {
			continue
		}
		ids = append(ids, id)
		if !slices.ContainsFunc(acceptLoss.Get(m.task.Config), func(given string) bool { return strings.EqualFold(given, id) }) {
			lost := r.shares[slices.IndexFunc(r.shares, func(s *share) bool { return s.loss != nil })].loss
			first, causes = cmp.Or(first, lost), append(causes, lost.cause)
		}
	}
	if first != nil {
		return &connect.Error{
			Code: first.code, Msg: strings.Join(causes, "; "),
			Remedy: fmt.Sprintf("%s. To go on from what the source still holds, add %s to %s in the mirror's config. "+
				"A sink that then misses changes stops and says how to get them back",
				first.advice, strings.Join(ids, ","), acceptLoss.Name()),
		}
	}
	for _, r := range routes {
		for _, s := range r.shares {
			if s.loss != nil {
				m.task.Log.Warn("going on after an accepted loss", "cause", s.loss.cause, "partition", s.Index, "offset", s.progress.SourceStart)
				s.at.Losses++
				s.restart(r)
			}
		}
	}
	return nil
}

package records

import (
	"context"
	"fmt"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// begun is kept in the offsets topic for each partition that a sink has read.
// Kafka expires a paused sink's group offsets, which would make it look new.
type begun struct {
	Group   string `json:"group"`
	TopicID string `json:"topic_id"`
}

func (s *subscription) hasBegun(at kafka.Position) (bool, error) {
	var mark begun
	_, err := s.writer.Offset(connect.SinkPartition(at.Partition), &mark)
	return mark == begun{s.group(), at.TopicID}, err
}

func (s *subscription) markBegun(ctx context.Context, share []kafka.Position) error {
	var marks []connect.Offset
	for _, at := range share {
		if marked, err := s.hasBegun(at); err != nil {
			return err
		} else if !marked {
			marks = append(marks, connect.Offset{Partition: connect.SinkPartition(at.Partition), Value: begun{s.group(), at.TopicID}})
		}
	}
	if len(marks) == 0 {
		return nil
	}
	return s.writer.Commit(ctx, nil, marks...)
}

// firstOffset says where to start in a partition for which the group has no offset.
func (s *subscription) firstOffset(ctx context.Context, at kafka.Position) (int64, error) {
	first, end, err := s.task.Site.Kafka.Bounds(ctx, at.Partition)
	if err != nil {
		return 0, err
	}
	if strings.EqualFold(offsetReset.Get(s.task.Config), "latest") {
		first = end
	}
	if marked, err := s.hasBegun(at); err != nil || !marked || first == 0 {
		return first, err
	}
	return 0, &connect.Error{
		Code: "connect.offset_lost", Remedy: offsetRemedy,
		Msg: fmt.Sprintf("the offset of group %s in partition %d of topic %s has expired or was deleted, so starting at %d could skip records",
			s.group(), at.Index, at.Topic, first),
	}
}

package connect

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/internal/journal"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// Claims are stored among the offsets, under partitions with this one field.
const (
	claimName  = "lifeboat.claim"
	claimField = `{"` + claimName + `":`
)

// claim is stored for each task index. Tasks with the same layout divide the
// work between them, while those with different layouts may overlap.
type claim struct {
	Generation int64  `json:"generation"`
	Layout     string `json:"layout"`
}

// claimant is a task on its way to becoming a Writer.
type claimant struct {
	task    *Task
	mine    claim
	journal *journal.Journal
}

// Claim makes the task the only writer of its share, and reads the connector's
// offsets. It returns ErrSuperseded if a higher generation has claimed this
// index, or any index under another task count or configuration.
//
// A claim is written only by the holder of its transactional id, after reading
// what earlier holders wrote, so a stored claim never goes down. Each claimant
// reads again after writing, so of two rivals at least one sees the other.
func (t *Task) Claim(ctx context.Context) (*Writer, error) {
	offsets, err := t.Site.openOffsets(ctx, t.Connector)
	if err != nil {
		return nil, fmt.Errorf("read offsets: %w", err)
	}
	defer offsets.Close()
	layout := sha256.Sum256(fmt.Appendf(nil, "%d %q", t.Count, t.Config))
	c := claimant{task: t, journal: offsets, mine: claim{t.Generation, fmt.Sprintf("%x", layout[:8])}}
	producer, err := c.acquire(ctx)
	if err != nil {
		return nil, fmt.Errorf("claim task %d of %s: %w", t.Index, t.Connector, err)
	}
	return &Writer{connector: t.Connector, uses: t.Uses, producer: producer, topic: offsets.Partition, offsets: offsets.Values}, nil
}

func (c claimant) acquire(ctx context.Context) (*kafka.Producer, error) {
	// Looking first keeps a stale owner from fencing the rightful one. An index
	// that no longer exists has no successor to abort what it left open.
	if _, err := c.fenceRivals(ctx, c.task.Count); err != nil {
		return nil, err
	}
	producer, err := c.fence(ctx, c.task.Index)
	if err != nil {
		return nil, err
	}
	if err := c.record(ctx, producer); err != nil {
		return nil, err
	}
	fenced, err := c.fenceRivals(ctx, 0)
	if err == nil && fenced {
		err = c.journal.Sync(ctx)
	}
	return producer, err
}

// record stores the claim, unless a higher one came before the fence.
func (c claimant) record(ctx context.Context, producer *kafka.Producer) error {
	if err := c.journal.Sync(ctx); err != nil {
		return err
	}
	if _, err := c.rivals(); err != nil {
		return err
	}
	value, err := json.Marshal(c.mine)
	if err != nil {
		return err
	}
	key := offsetPrefix(c.task.Connector) + claimField + strconv.Itoa(c.task.Index) + "}]"
	batch := kafka.Batch{Partition: c.journal.Partition, Records: []kafka.Record{journal.Record(key, value)}}
	if err := producer.Commit(ctx, []kafka.Batch{batch}); err != nil {
		return err
	}
	return c.journal.Sync(ctx)
}

// fenceRivals fences the rivals whose index is at least from.
func (c claimant) fenceRivals(ctx context.Context, from int) (fenced bool, err error) {
	rivals, err := c.rivals()
	if err != nil {
		return false, err
	}
	for _, index := range rivals {
		if index < from {
			continue
		}
		if _, err := c.fence(ctx, index); err != nil {
			return false, err
		}
		fenced = true
	}
	return fenced, nil
}

// rivals lists the other indexes last claimed under another layout, or returns ErrSuperseded.
func (c claimant) rivals() (indexes []int, err error) {
	prefix := offsetPrefix(c.task.Connector) + claimField
	for key, value := range c.journal.Values {
		rest, isClaim := strings.CutPrefix(key, prefix)
		if !isClaim {
			continue
		}
		var theirs claim
		index, err := strconv.Atoi(strings.TrimSuffix(rest, "}]"))
		if err == nil {
			err = json.Unmarshal(value, &theirs)
		}
		switch {
		case err != nil:
			return nil, c.journal.Unreadable(key, err)
		case index != c.task.Index && theirs.Layout == c.mine.Layout:
		case theirs.Generation > c.mine.Generation:
			return nil, ErrSuperseded
		case index != c.task.Index:
			indexes = append(indexes, index)
		}
	}
	return indexes, nil
}

func (c claimant) fence(ctx context.Context, index int) (*kafka.Producer, error) {
	site := c.task.Site
	return site.Kafka.NewProducer(ctx, fmt.Sprintf("%s-%s-%d", site.GroupID, c.task.Connector, index))
}

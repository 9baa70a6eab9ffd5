package sink

import "context"

// checkShrunk stops a sink that waits for a partition which the source no longer
// writes: PROD's topic was made again, or restored, with fewer. Such a partition
// never shows that a record is lost, so the newest marks of the first must tell.
func (m *merger) checkShrunk(ctx context.Context) error {
	const lookBack = 10_000
	silent := m.silent()
	if len(silent) == 0 || silent[0] == 0 {
		return nil
	}
	ends, err := m.ends(ctx)
	if err != nil {
		return err
	}
	tail := search{merger: &merger{site: m.site, topic: m.topic, codec: m.codec}, ends: ends}
	defer tail.merger.close()
	if err := tail.merger.seek(ctx, Cursor{TopicID: m.topic.ID, Offsets: []int64{max(m.partitions[0].offset(), ends[0]-lookBack)}}); err != nil {
		return err
	}
	for first := tail.merger.partitions[0]; ; first.pop() {
		if ok, err := tail.head(ctx, first); !ok {
			return err
		}
		mark, err := markerOf(&first.head)
		if err != nil {
			return err
		}
		if mark != nil && first.head.Run > m.place.Run && mark.Partitions <= silent[len(silent)-1] {
			return m.gap()
		}
	}
}

package mm2

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

var orders = kafka.Partition{Topic: "orders", Index: 3}

func TestHistoryStaysSmallAndStartsOver(t *testing.T) {
	h := &history{partitions: map[kafka.Partition]trail{}}
	const end = 20_000_000
	for up := int64(100); up <= end; up += 100 {
		require.NoError(t, h.apply(syncRecord(orders, pair{up, 2 * up})))
	}
	require.LessOrEqual(t, len(h.partitions[orders].syncs), maxSyncs)
	for lag := int64(1); lag < end/2; lag *= 3 {
		b, _ := h.around(kafka.Position{Partition: orders, Offset: end - lag})
		require.True(t, b.anchored)
		require.LessOrEqual(t, end-lag-b.from.up, 100+lag/8)
		require.GreaterOrEqual(t, b.until, 2*(end-lag))
	}
	// The target was made again.
	require.NoError(t, h.apply(syncRecord(orders, pair{end + 1, 0})))
	b, _ := h.around(kafka.Position{Partition: orders, Offset: end})
	require.Equal(t, bracket{until: 0, era: 1}, b)
}

func TestSyncsNameWhereRecordsLanded(t *testing.T) {
	w := &syncWriter{lag: 10, queuedUpTo: map[kafka.Partition]int64{}, newest: map[kafka.Partition]pair{}}
	records := []kafka.Record{{Offset: 5}, {Offset: 6}, {Offset: 20}, {Offset: 21}}
	w.note([]kafka.Batch{{Partition: orders, Records: records}}, []kafka.Span{{Offset: 0, Count: 2}, {Offset: 7, Count: 2}, {Offset: 99, Count: 1}})
	require.Equal(t, []kafka.Record{syncRecord(orders, pair{5, 0}), syncRecord(orders, pair{20, 7})}, w.queue)
	require.Equal(t, pair{21, 8}, w.newest[orders])
	require.Equal(t, kafka.Record{
		Key: []byte("\x00\x06orders\x00\x00\x00\x03"), Value: []byte{0, 0, 0, 0, 0, 0, 0, 20, 0, 0, 0, 0, 0, 0, 0, 7},
	}, w.queue[1])
}

// Each side has compacted other records, and the target has some twice.
func TestMatcherNeverPassesAnUnreadRecord(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	record := func(id, offset int) *kafka.Record {
		return &kafka.Record{Value: []byte{byte(id)}, Offset: int64(offset)}
	}
	for range 2000 {
		read, thinned := 1+dice.IntN(20), dice.IntN(2) == 0
		var m matcher
		var target, unread []int
		for id := range 30 {
			if !thinned || dice.IntN(3) > 0 {
				target = append(target, id)
			}
			switch {
			case thinned && dice.IntN(3) == 0:
			case id < read:
				m.before = append(m.before, fingerprint(record(id, 0)))
			default:
				unread = append(unread, id)
			}
		}
		if m.hasNext = len(unread) > 0; m.hasNext {
			m.next = fingerprint(record(unread[0], 0))
		}
		if thinned {
			cut := dice.IntN(len(target))
			target = slices.Concat(target[:cut], target[cut/2:])
		}
		for offset, id := range target {
			if !m.see(record(id, offset)) {
				break
			}
		}
		if !thinned {
			require.EqualValues(t, read, m.place)
		}
		for _, id := range unread {
			require.Equal(t, slices.Contains(target, id), slices.Contains(target[m.place:], id))
		}
	}
}

package kafka

import (
	"bytes"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
)

func TestRecordsKeepEveryField(t *testing.T) {
	p := newTopic(t, shared, TopicSpec{})[0]
	at := time.UnixMilli(time.Now().UnixMilli())
	want := []Record{
		{Key: []byte("k"), Value: []byte("v"), Time: at, Headers: []Header{{[]byte("h"), nil}, {[]byte("h"), []byte{0, 255}}}},
		{Key: nil, Value: []byte{}, Time: at.Add(-time.Hour), Offset: 1},
		{Key: []byte{}, Value: nil, Time: at.Add(time.Second), Offset: 2},
	}
	require.NoError(t, newProducer(t, shared).Commit(deadline(t), []Batch{{p, want[:1]}, {p, nil}, {p, want[1:]}}))
	require.Equal(t, want, read(t, newReader(t, shared, p), p, 3))
}

func TestLargeTransactionKeepsOrder(t *testing.T) {
	partitions := newTopic(t, shared, TopicSpec{Partitions: 2})
	batches := []Batch{noisy(partitions[0], 9000, 900), noisy(partitions[1], 7, 900<<10)}
	require.NoError(t, newProducer(t, shared).Commit(deadline(t), batches))
	reader := newReader(t, shared, partitions...)
	for _, want := range batches {
		got := read(t, reader, want.Partition, len(want.Records))
		require.Len(t, got, len(want.Records))
		for i := range got {
			require.True(t, bytes.Equal(want.Records[i].Value, got[i].Value), "record %d", i)
		}
	}
}

func TestBackToBackTransactions(t *testing.T) {
	p := newTopic(t, shared, TopicSpec{})[0]
	producer := newProducer(t, shared)
	var want []string
	for i := range 50 {
		want = append(want, strconv.Itoa(i))
		write(t, producer, p, want[i])
	}
	require.Equal(t, want, values(read(t, newReader(t, shared, p), p, 50)))
}

func TestRecordsUpToTheTopicsLimit(t *testing.T) {
	const limit = 20_000
	p := newTopic(t, shared, TopicSpec{Settings: Settings{MaxMessageBytes: limit}})[0]
	exact := noise(1, limit-batchHeader-11)
	require.Equal(t, limit, batchHeader+wireSize(&Record{Value: exact}))
	batch := noisy(p, 100, 1000)
	batch.Records = append(batch.Records, Record{Value: exact}, Record{Value: bytes.Repeat(noise(2, 5000), 400)})
	producer := newProducer(t, shared)
	require.NoError(t, producer.Commit(deadline(t), []Batch{batch}))
	require.Equal(t, values(batch.Records), values(read(t, newReader(t, shared, p), p, 102)))

	err := producer.Commit(deadline(t), []Batch{noisy(p, 1, limit), noisy(p, 1, 10)})
	require.True(t, fault.Is(err), "%v", err)
	require.ErrorContains(t, err, "raise max.message.bytes")
}

func TestNewProducerFencesAndAborts(t *testing.T) {
	p := newTopic(t, shared, TopicSpec{})[0]
	old := newProducer(t, shared)
	write(t, old, p, "a")
	leaveOpen(t, old, p, "aborted", "too")
	write(t, newProducer(t, shared), p, "b")
	require.ErrorIs(t, old.Commit(deadline(t), texts(p, "late")), ErrFenced)
	require.Equal(t, []string{"a", "b"}, values(read(t, newReader(t, shared, p), p, 2)))

	// Reading from the middle of the aborted transaction hides the rest of it.
	_, found, err := shared.RecordAt(deadline(t), Position{Partition: p, Offset: 3})
	require.NoError(t, err)
	require.False(t, found)
}

func TestSequenceWraps(t *testing.T) {
	p := newTopic(t, shared, TopicSpec{})[0]
	producer := newProducer(t, shared)
	producer.sequences[p] = math.MaxInt32 - 1
	write(t, producer, p, "a", "b", "c")
	require.EqualValues(t, 1, producer.sequences[p])
	write(t, producer, p, "d")
	require.Equal(t, []string{"a", "b", "c", "d"}, values(read(t, newReader(t, shared, p), p, 4)))
}

// The hashes are those in Kafka's own test of murmur2.
func TestPartitionForMatchesJava(t *testing.T) {
	for key, hash := range map[string]int32{"21": -973932308, "foobar": -790332482, "abc": 479470107} {
		require.Equal(t, hash&math.MaxInt32%1000, PartitionFor([]byte(key), 1000), key)
	}
}

func TestSendingAgainAfterALostAnswerRepeatsNothing(t *testing.T) {
	p := newTopic(t, shared, TopicSpec{})[0]
	ctx, producer, batch := deadline(t), newProducer(t, shared), noisy(p, 4, 400<<10)
	parcels, err := producer.pack(ctx, []Batch{batch})
	require.NoError(t, err)
	require.NoError(t, producer.begin(ctx, parcels))
	producer.send(ctx, broker.Bootstrap, parcels[:3])
	for _, parcel := range parcels {
		parcel.delivered = false
	}
	// The next try meets a connection that is cut, as it would be.
	c, err := shared.pool.take(ctx, broker.Bootstrap)
	require.NoError(t, err)
	require.NoError(t, c.socket.Close())
	shared.pool.put(broker.Bootstrap, c)

	require.NoError(t, producer.deliver(ctx, parcels))
	require.NoError(t, producer.end(ctx, true))
	got := read(t, newReader(t, shared, p), p, 4)
	require.EqualValues(t, 3, got[len(got)-1].Offset)
	require.True(t, bytes.Equal(batch.Records[3].Value, got[3].Value))
}

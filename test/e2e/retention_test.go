package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

type pacedCopy struct {
	Bytes   int64 `json:"bytes_done"`
	Waiting string
}

// awaitPace waits until the source's copy waits for a reason that holds the text, or, with none, does not wait.
func awaitPace(t *testing.T, p *stacktest.Pipeline, reason string) pacedCopy {
	t.Helper()
	var progress struct{ Copy pacedCopy }
	require.NoError(t, p.Chain.Await(t.Context(), func() error {
		progress.Copy = pacedCopy{}
		err := p.Chain.Source.Progress(t.Context(), &progress)
		if got := progress.Copy.Waiting; err == nil && (!strings.Contains(got, reason) || reason == "" && got != "") {
			err = fmt.Errorf("the copy is at %+v", progress.Copy)
		}
		return err
	}))
	return progress.Copy
}

func insertPadded(t *testing.T, collection *mongo.Collection, count, size int) {
	t.Helper()
	documents := make([]bson.M, count)
	for i := range documents {
		documents[i] = bson.M{"padding": strings.Repeat("x", size)}
	}
	_, err := collection.InsertMany(t.Context(), documents)
	require.NoError(t, err)
}

func TestCopyLargerThanRetentionWaitsForTheMirror(t *testing.T) {
	t.Parallel()
	const retained, changes = 20 << 20, 2000
	p := stacktest.New(t, stacktest.Options{APIArgs: []string{"--retention-bytes", fmt.Sprint(retained)}})
	big := p.Prod.Client.Database(p.Database("big")).Collection("padded")
	insertPadded(t, big, 2000, 16<<10)
	p.Chain.Source.Config["topic.partitions"] = "1"
	require.NoError(t, p.Chain.Source.Put(t.Context()))
	awaitPace(t, p, "no mirror has read more than half of retention.bytes")

	before := topicLength(t, p.Prod, p.Chain.Topic)
	insertPadded(t, big, changes, 1)
	require.NoError(t, p.Chain.Await(t.Context(), func() error {
		if topicLength(t, p.Prod, p.Chain.Topic) < before+changes {
			return errors.New("changes do not flow while the copy waits")
		}
		return nil
	}))
	held := awaitPace(t, p, "retention.bytes")
	require.Greater(t, held.Bytes, int64(retained/4))
	require.Less(t, held.Bytes, int64(retained))

	p.Create()
	p.RequireEqual()
}

func TestCopyWaitsWhileAMirrorsUnreadRecordsAge(t *testing.T) {
	t.Parallel()
	p := stacktest.New(t, stacktest.Options{})
	insertPadded(t, p.Prod.Client.Database(p.Database("slow")).Collection("padded"), 2000, 1<<10)
	p.Chain.Source.Config["copy.max.bytes.per.second"] = "5000"
	p.Create()
	setRetention := func(millis string) {
		require.NoError(t, p.Prod.WithKafka(func(_ sarama.Client, admin sarama.ClusterAdmin) error {
			return admin.IncrementalAlterConfig(sarama.TopicResource, p.Chain.Topic,
				map[string]sarama.IncrementalAlterConfigsEntry{"retention.ms": {Value: &millis}}, false)
		}))
	}
	var group string
	require.NoError(t, p.Chain.Await(t.Context(), func() error {
		return p.Prod.WithKafka(func(_ sarama.Client, admin sarama.ClusterAdmin) error {
			groups, err := admin.ListConsumerGroups()
			for group = range groups {
				if strings.HasPrefix(group, "lifeboat-mirror-") && strings.HasSuffix(group, "-"+p.Chain.Mirror.Name) {
					return nil
				}
			}
			return errors.Join(err, errors.New("the mirror has published no positions"))
		})
	}))
	require.NoError(t, p.Chain.Mirror.Pause(t.Context()))
	// Nothing is deleted, as watermarks keep each partition's only segment young.
	setRetention("12000")
	awaitPace(t, p, "group "+group+" has yet to read records older than half of retention.ms (12000)")

	require.NoError(t, p.Chain.Mirror.Resume(t.Context()))
	awaitPace(t, p, "")
	setRetention("-1")
	delete(p.Chain.Source.Config, "copy.max.bytes.per.second")
	p.Create()
	p.RequireEqual()
}

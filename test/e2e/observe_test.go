package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

// fingerprint is the server's own hash of each collection of a database.
func fingerprint(t *testing.T, site stack.Site, database string) map[string]string {
	t.Helper()
	var reply struct{ Collections map[string]string }
	require.NoError(t, site.Client.Database(database).RunCommand(t.Context(), bson.M{"dbHash": 1}).Decode(&reply))
	return reply.Collections
}

// changeAsFarAs writes to the shop, and waits until the site's topic has grown by as many records.
func changeAsFarAs(t *testing.T, p *stacktest.Pipeline, shop *workload.Shop, site stack.Site) {
	t.Helper()
	before := topicLength(t, site, p.Chain.Topic)
	change(t, shop)
	require.NoError(t, p.Chain.Await(t.Context(), func() error {
		if grown := topicLength(t, site, p.Chain.Topic) - before; grown < changeSize {
			return fmt.Errorf("the topic grew by only %d records", grown)
		}
		return nil
	}))
}

func topicLength(t *testing.T, site stack.Site, topic string) (length int64) {
	t.Helper()
	ends, err := site.TopicEnds(topic)
	require.NoError(t, err)
	for _, end := range ends {
		length += end
	}
	return length
}

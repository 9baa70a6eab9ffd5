// Package mirror copies topics from another Kafka cluster into this site's,
// partition for partition and exactly once. Records and positions commit in
// one transaction, and whatever would leave a hole stops the task instead.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

var (
	sourceBrokers = Source.Brokers().Required().
			Doc("Brokers of the cluster to copy from, as HOST:PORT, separated by commas.")
	topics = config.List("topics").Required().Check(checkTopics).
		Doc("Topics to copy: names, or regular expressions that match whole names. A copy has the name of its source.")
	registryTopic = config.String("source.schema.registry.topic").
			Doc("The topic of the source site's built-in schema registry. The default is this site's group id plus `-schemas`.")
	registryURL = config.String("source.schema.registry.url").Check(checkRegistryURL).
			Doc("The source site's schema registry, if it does not use the built-in one.")
	acceptLoss = config.List("accept.loss").
			Doc("Incident ids, as a stopped mirror names them. Each lets it go on once from what the source still holds.")
)

// Connector is lifeboat.MirrorConnector.
type Connector struct{}

// Class implements connect.Connector.
func (Connector) Class() connect.Class {
	return connect.Class{
		Name: "lifeboat.MirrorConnector", Type: connect.Source, Role: connect.RoleMirror,
		Keys:  slices.Concat([]config.Definition{sourceBrokers, topics}, CopyKeys(), Source.SecurityKeys()),
		Check: CheckCopy,
	}
}

// CopyKeys are the keys that Copy reads.
func CopyKeys() []config.Definition {
	return []config.Definition{registryTopic, registryURL, acceptLoss}
}

// CheckCopy tests the rules that span CopyKeys and the source's security keys.
func CheckCopy(values config.Values) error {
	if registryTopic.Get(values) != "" && registryURL.Get(values) != "" {
		return fmt.Errorf("set only one of %s and %s", registryTopic.Name(), registryURL.Name())
	}
	return Source.CheckSecurity(values)
}

// TaskCount implements connect.Connector. Tasks beyond the number of
// partitions stay idle until there are more.
func (Connector) TaskCount(values config.Values) int { return int(connect.TasksMax.Get(values)) }

// Run implements connect.Connector.
func (Connector) Run(ctx context.Context, task *connect.Task) error {
	selected, err := newSelection(topics.Get(task.Config), task.Site.GroupID)
	if err != nil {
		return err
	}
	source, err := Source.Connect(ctx, task.Config, task.Site.Security)
	if err != nil {
		return err
	}
	defer source.Close()
	return Copy(ctx, task, source, Flow{
		Pick: selected.pick, Schemas: true,
		Rename: func(topic string) string { return topic },
		Spec: func(_ context.Context, _ string, settings kafka.Settings) (kafka.TopicSpec, error) {
			return kafka.TopicSpec{Settings: settings, Retention: task.Site.Retention, RetentionBytes: task.Site.RetentionBytes}, nil
		},
		Copied:  func([]kafka.Batch, []kafka.Span) {},
		Trouble: func() error { return nil },
	})
}

// NamesRegistry reports whether the configuration says where the source site's schemas are.
func NamesRegistry(values config.Values) bool {
	return registryTopic.Get(values) != "" || registryURL.Get(values) != ""
}

func openCarrier(task *connect.Task, source *kafka.Cluster) (*registry.Carrier, error) {
	url := registryURL.Get(task.Config)
	if url == "" {
		topic := cmp.Or(registryTopic.Get(task.Config), task.Site.GroupID+connect.SchemasTopic)
		return registry.NewCarrier(registry.FromTopic(source, topic), task.Site.Registry), nil
	}
	client, err := registry.NewClient(url)
	if err != nil {
		return nil, err
	}
	return registry.NewCarrier(registry.FromRegistry(client), task.Site.Registry), nil
}

func checkRegistryURL(url string) error {
	_, err := registry.NewClient(url)
	return err
}

func checkBrokers(addrs []string) error {
	if len(addrs) == 0 {
		return errors.New("must name at least one broker")
	}
	for i, addr := range addrs {
		host, port, err := net.SplitHostPort(addr)
		if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || host == "" {
			return fmt.Errorf("item %d is not HOST:PORT, such as kafka.example.com:9092", i+1)
		}
	}
	return nil
}

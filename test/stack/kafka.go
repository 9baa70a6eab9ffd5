package stack

import "github.com/IBM/sarama"

// WithKafka lends clients of the site's Kafka cluster to use.
func (b Backend) WithKafka(use func(sarama.Client, sarama.ClusterAdmin) error) error {
	client, err := sarama.NewClient(b.Kafka.Addresses, sarama.NewConfig())
	if err != nil {
		return err
	}
	defer client.Close()
	admin, err := sarama.NewClusterAdminFromClient(client)
	if err != nil {
		return err
	}
	return use(client, admin)
}

// TopicEnds returns the high watermark of each partition.
func (b Backend) TopicEnds(topic string) (map[int32]int64, error) {
	ends := map[int32]int64{}
	return ends, b.WithKafka(func(client sarama.Client, _ sarama.ClusterAdmin) error {
		partitions, err := client.Partitions(topic)
		if err != nil {
			return err
		}
		for _, partition := range partitions {
			if ends[partition], err = client.GetOffset(topic, partition, sarama.OffsetNewest); err != nil {
				return err
			}
		}
		return nil
	})
}

// ExpireTopic deletes all that the topic holds now, as retention would in time.
func (b Backend) ExpireTopic(topic string) error {
	ends, err := b.TopicEnds(topic)
	if err != nil {
		return err
	}
	return b.WithKafka(func(_ sarama.Client, admin sarama.ClusterAdmin) error { return admin.DeleteRecords(topic, ends) })
}

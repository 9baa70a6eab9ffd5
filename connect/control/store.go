package control

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/internal/journal"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// Leader is the record by which a replica takes the site over. The higher term wins.
type Leader struct {
	Term int64  `json:"term"`
	URL  string `json:"url"`
	// Key shows the leader that a forwarded request comes from a reader of the config topic.
	Key string `json:"key"`
}

// store is the API's hold on the config and status topics.
type store struct {
	cluster         *kafka.Cluster
	group, url, key string
	// term is zero until this process has led.
	term     int64
	producer *kafka.Producer
	configs  *journal.Journal
	statuses kafka.Partition
}

// open fences the previous writer and replays both topics. A process that has
// led before first makes sure that it would not fence its own successor.
func (s *store) open(ctx context.Context) (replayed *state, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*kafkaTimeout)
	defer cancel()
	if s.configs, err = journal.Open(ctx, s.cluster, s.group+connect.ConfigsTopic, ""); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if err = s.verify(); err != nil {
		return nil, err
	}
	if s.producer, err = s.cluster.NewProducer(ctx, "connect-cluster-"+s.group); err != nil {
		return nil, err
	}
	if replayed, err = s.replay(ctx); err != nil {
		return nil, err
	}
	return replayed, s.takeOver(ctx)
}

func (s *store) replay(ctx context.Context) (*state, error) {
	statuses, err := journal.Open(ctx, s.cluster, s.group+connect.StatusTopic, "")
	if err != nil {
		return nil, err
	}
	defer statuses.Close()
	s.statuses = statuses.Partition
	replayed := newState()
	for _, topic := range []*journal.Journal{s.configs, statuses} {
		if err := topic.Sync(ctx); err != nil {
			return nil, err
		}
		for key, value := range topic.Values {
			if err := replayed.apply(key, value); err != nil {
				return nil, topic.Unreadable(key, err)
			}
		}
	}
	return replayed, nil
}

func (s *store) takeOver(ctx context.Context) error {
	current, err := s.leader()
	if err != nil {
		return err
	}
	term := s.term
	if term == 0 {
		term = after(current.Term)
	}
	var c change
	c.put(leaderKey, Leader{Term: term, URL: s.url, Key: s.key})
	if err := s.commit(ctx, &c); err != nil {
		return err
	}
	s.term = term
	return nil
}

// verify returns an error if Kafka is away or another replica leads.
func (s *store) verify() error {
	if err := drain(s.configs); err != nil {
		return err
	}
	_, err := s.leader()
	return err
}

func (s *store) leader() (Leader, error) {
	current, err := leaderIn(s.configs)
	switch {
	case err != nil || s.term == 0 || current.Term <= s.term:
		return current, err
	case current.URL == s.url:
		return current, &fault.Error{
			Code: "api.fenced", Msg: fmt.Sprintf("another API has taken over group %s under this one's URL, %s, so this one stops", s.group, s.url),
			Remedy: "give each replica its own --advertised-url, and each site that shares a Kafka cluster its own --group-id",
		}
	}
	return current, fmt.Errorf("%w: %s", errDeposed, current.URL)
}

func leaderIn(configs *journal.Journal) (current Leader, err error) {
	if value, ok := configs.Values[leaderKey]; ok {
		if err := json.Unmarshal(value, &current); err != nil {
			return current, configs.Unreadable(leaderKey, err)
		}
	}
	return current, nil
}

func (s *store) commit(ctx context.Context, c *change) error {
	configs, statuses := kafka.Batch{Partition: s.configs.Partition}, kafka.Batch{Partition: s.statuses}
	for _, e := range c.entries {
		batch := &configs
		if strings.HasPrefix(e.key, statusPrefix) {
			batch = &statuses
		}
		batch.Records = append(batch.Records, journal.Record(e.key, e.value))
	}
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	return s.producer.Commit(ctx, []kafka.Batch{configs, statuses})
}

func (s *store) close() { s.configs.Close() }

// Package kafka is lifeboat's Kafka client: topics, a transactional producer,
// a reader of committed records, and a view of a compacted topic.
//
// It stands on sarama's broker-level calls, so records move in whole batches.
// Every call obeys its context, rides out elections and restarts for some
// seconds, and then returns the error.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/IBM/sarama"

	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
)

// Config says how to reach a cluster.
type Config struct {
	// Brokers are bootstrap addresses, each HOST:PORT.
	Brokers  []string
	ClientID string
	// Security is nil for plaintext.
	Security *security.Source
}

// Cluster is a connection to one Kafka cluster. It is safe for concurrent use.
type Cluster struct {
	pool  pool
	seeds []string

	mu      sync.Mutex
	id      string
	brokers int
	// contacts are the addresses to ask for metadata, best first.
	contacts []string
	leaders  map[Partition]string
	// roundTrip is the quickest that a broker has answered.
	roundTrip time.Duration
	// written counts the bytes that producers have delivered, before compression.
	written map[Partition]int64
}

// Connect asks each broker once, and fails if none answers.
func Connect(ctx context.Context, config Config) (*Cluster, error) {
	if len(config.Brokers) == 0 {
		return nil, errors.New("no Kafka broker is given: name at least one as HOST:PORT")
	}
	c := &Cluster{
		pool:     pool{clientID: cmp.Or(config.ClientID, "lifeboat"), security: config.Security, idle: map[string][]*conn{}},
		seeds:    slices.Clone(config.Brokers),
		contacts: slices.Clone(config.Brokers),
		leaders:  map[Partition]string{},
		written:  map[Partition]int64{},
	}
	if _, err := c.metadata(ctx); err != nil {
		c.Close()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
			err = fmt.Errorf("%w (a broker also hangs up if security.protocol is not its listener's)", err)
		}
		return nil, fmt.Errorf("cannot reach Kafka at %s: %w", strings.Join(config.Brokers, ","), err)
	}
	return c, nil
}

// Close drops the connections. Close readers, tables and producers first.
func (c *Cluster) Close() { c.pool.close() }

// ID is the cluster's id, as last seen.
func (c *Cluster) ID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.id
}

// Has reports whether an address is known to be one of the cluster's brokers.
func (c *Cluster) Has(addr string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.contacts, addr)
}

// askAny sends a request to the first broker that answers.
func askAny[Request, Reply any](
	ctx context.Context, c *Cluster, send func(*sarama.Broker, Request) (Reply, error), request Request,
) (reply Reply, err error) {
	c.mu.Lock()
	contacts := slices.Clone(c.contacts)
	c.mu.Unlock()
	for _, addr := range contacts {
		if reply, err = ask(ctx, c, addr, send, request); err == nil {
			break
		}
		c.demote(addr)
		if ctx.Err() != nil {
			break
		}
	}
	return reply, err
}

// demote sends a broker that did not answer to the back of the contacts.
func (c *Cluster) demote(addr string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.contacts, addr); i >= 0 {
		c.contacts = append(slices.Delete(c.contacts, i, i+1), addr)
	}
}

// metadata describes the named topics, or all if none is named, and remembers
// who leads their partitions.
func (c *Cluster) metadata(ctx context.Context, topics ...string) (*sarama.MetadataResponse, error) {
	sent := time.Now()
	reply, err := askAny(ctx, c, (*sarama.Broker).GetMetadata, &sarama.MetadataRequest{Version: 10, Topics: topics})
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if took := time.Since(sent); c.roundTrip == 0 || took < c.roundTrip {
		c.roundTrip = took
	}
	if reply.ClusterID != nil {
		c.id = *reply.ClusterID
	}
	addrs := c.learnBrokers(reply.Brokers)
	for _, topic := range reply.Topics {
		for _, p := range topic.Partitions {
			c.leaders[Partition{topic.Name, p.ID}] = addrs[p.Leader]
		}
	}
	return reply, nil
}

// learnBrokers makes the contacts the seeds and the live brokers, keeping
// their order. It returns each broker's address by id.
func (c *Cluster) learnBrokers(brokers []*sarama.Broker) map[int32]string {
	addrs := make(map[int32]string, len(brokers))
	known := slices.Clone(c.seeds)
	for _, b := range brokers {
		addrs[b.ID()] = b.Addr()
		known = append(known, b.Addr())
		if !slices.Contains(c.contacts, b.Addr()) {
			c.contacts = append(c.contacts, b.Addr())
		}
	}
	c.contacts = slices.DeleteFunc(c.contacts, func(addr string) bool { return !slices.Contains(known, addr) })
	c.brokers = len(brokers)
	return addrs
}

// leader gives the address of a partition's leader, from memory if it can.
func (c *Cluster) leader(ctx context.Context, p Partition) (string, error) {
	if addr := c.knownLeader(p); addr != "" {
		return addr, nil
	}
	topic, err := c.describe(ctx, p.Topic)
	if err != nil {
		return "", err
	}
	if p.Index >= topic.Partitions {
		return "", sarama.ErrUnknownTopicOrPartition
	}
	if addr := c.knownLeader(p); addr != "" {
		return addr, nil
	}
	return "", sarama.ErrLeaderNotAvailable
}

func (c *Cluster) knownLeader(p Partition) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leaders[p]
}

// forgetLeader makes the next request for p look its leader up.
func (c *Cluster) forgetLeader(p Partition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.leaders, p)
}

// coordinator finds the broker in charge of a group or a transactional id.
func (c *Cluster) coordinator(ctx context.Context, kind sarama.CoordinatorType, key string) (string, error) {
	request := &sarama.FindCoordinatorRequest{Version: 2, CoordinatorType: kind, CoordinatorKey: key}
	reply, err := askAny(ctx, c, (*sarama.Broker).FindCoordinator, request)
	if err != nil {
		return "", err
	}
	if err := check(reply.Err); err != nil {
		return "", err
	}
	return reply.Coordinator.Addr(), nil
}

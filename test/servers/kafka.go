package servers

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/IBM/sarama"
	"golang.org/x/sync/errgroup"
)

// KafkaOptions shapes a cluster. The zero value is one broker that is cheap to start.
type KafkaOptions struct {
	// Name prefixes the pid files, logs and data folders. The default is "kafka".
	Name string
	// Brokers defaults to 1. Each is also a controller.
	Brokers int
	// Properties add to or replace the brokers' settings.
	Properties map[string]string
	// Listeners are added to the plaintext one of a single broker.
	Listeners []Listener
	// Front, if set, puts a proxy before each broker.
	Front Front
	// FullSpeed gives the JVM its optimizing compiler and a larger heap, and the broker its defaults.
	FullSpeed bool
	// Detached lets the brokers outlive this process.
	Detached bool
}

// Listener is one more port of a broker.
type Listener struct {
	// Name is a security protocol, or is given one by listener.security.protocol.map.
	Name, Address string
	// Advertised defaults to Address.
	Advertised string
}

func addListeners(properties map[string]string, listeners []Listener) {
	for _, l := range listeners {
		properties["listeners"] += "," + l.Name + "://" + l.Address
		properties["advertised.listeners"] += "," + l.Name + "://" + cmp.Or(l.Advertised, l.Address)
	}
}

// Kafka is a running KRaft cluster.
type Kafka struct {
	// Bootstrap is Addresses, or their fronts, joined by commas.
	Bootstrap string
	// Addresses and Brokers are in order of node id, which starts at 1.
	Addresses []string
	Brokers   Group
}

// StartKafka starts a new cluster with its files under dir, and waits until every broker serves.
func StartKafka(ctx context.Context, dir string, options KafkaOptions) (*Kafka, error) {
	install, err := installKafka(ctx)
	if err != nil {
		return nil, err
	}
	flags := install.quickFlags
	if options.FullSpeed {
		flags = []string{"-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:+AlwaysPreTouch"}
	}
	return install.start(ctx, dir, options, flags)
}

// Stop kills the brokers. Their files stay, so Brokers.Start brings the cluster back.
func (k *Kafka) Stop() { k.Brokers.Kill() }

func (k kafkaInstall) start(ctx context.Context, dir string, options KafkaOptions, flags []string) (*Kafka, error) {
	count := cmp.Or(options.Brokers, 1)
	addresses, err := freeAddresses(ctx, 2*count)
	if err != nil {
		return nil, err
	}
	clients, controllers := addresses[:count:count], addresses[count:]
	fronts, err := options.Front.before(ctx, clients)
	if err != nil {
		return nil, err
	}
	cluster := &Kafka{Bootstrap: strings.Join(fronts, ","), Addresses: clients}
	clusterID := rand.Text()[:21] + "A" // 16 bytes in base64.
	var formats errgroup.Group
	for i := range count {
		name := memberName(cmp.Or(options.Name, "kafka"), i, count)
		home := filepath.Join(dir, "data", name)
		file := filepath.Join(home, "broker.properties")
		properties := brokerProperties(i, clients[i], controllers, filepath.Join(home, "log"))
		properties["advertised.listeners"] = "PLAINTEXT://" + fronts[i]
		if !options.FullSpeed {
			maps.Copy(properties, frugal)
		}
		addListeners(properties, options.Listeners)
		maps.Copy(properties, options.Properties)
		formats.Go(func() error { return k.format(ctx, clusterID, file, properties) })
		cluster.Brokers = append(cluster.Brokers, &Process{
			Name: name, Dir: dir, Detached: options.Detached,
			Command: k.java.command(k.jars, flags, "kafka.Kafka", file),
			Ready:   func(ctx context.Context) error { return brokerServes(ctx, clients[i]) },
		})
	}
	if err := formats.Wait(); err != nil {
		return nil, err
	}
	if err := cluster.Brokers.Start(ctx); err != nil {
		return nil, err
	}
	if err := cluster.awaitMembers(ctx); err != nil {
		cluster.Stop()
		return nil, err
	}
	return cluster, nil
}

func (k kafkaInstall) format(ctx context.Context, clusterID, file string, properties map[string]string) error {
	if err := WriteProperties(file, properties); err != nil {
		return err
	}
	command := k.java.command(k.jars, k.quickFlags, "kafka.tools.StorageTool", "format", "-t", clusterID, "-c", file)
	_, err := RunTool(ctx, command[0], command[1:]...)
	return err
}

// frugal spares an idle broker its periodic work. It keeps its threads, which are its share of a busy machine.
var frugal = map[string]string{"metadata.max.idle.interval.ms": "0", "metric.reporters": ""}

// brokerProperties leaves every size limit at its default, since lifeboat must work with those.
func brokerProperties(index int, address string, controllers []string, data string) map[string]string {
	voters := make([]string, len(controllers))
	for i, controller := range controllers {
		voters[i] = fmt.Sprintf("%d@%s", i+1, controller)
	}
	replicas := min(3, len(controllers))
	return map[string]string{
		"process.roles":                            "broker,controller",
		"node.id":                                  strconv.Itoa(index + 1),
		"controller.quorum.voters":                 strings.Join(voters, ","),
		"controller.listener.names":                "CONTROLLER",
		"listeners":                                "PLAINTEXT://" + address + ",CONTROLLER://" + controllers[index],
		"log.dirs":                                 data,
		"offsets.topic.num.partitions":             "1",
		"offsets.topic.replication.factor":         strconv.Itoa(replicas),
		"transaction.state.log.num.partitions":     "1",
		"transaction.state.log.replication.factor": strconv.Itoa(replicas),
		"transaction.state.log.min.isr":            strconv.Itoa(replicas/2 + 1),
		"group.initial.rebalance.delay.ms":         "0",
		// The default of 128 MB would take most of a small heap.
		"log.cleaner.dedupe.buffer.size": strconv.Itoa(16 << 20),
	}
}

// awaitMembers waits until each broker knows all the others, so that a new topic can use them.
func (k *Kafka) awaitMembers(ctx context.Context) error {
	for i, broker := range k.Brokers {
		err := broker.await(ctx, func(context.Context) error { return knowsBrokers(k.Addresses[i], len(k.Brokers)) })
		if err != nil {
			return err
		}
	}
	return nil
}

func brokerServes(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	if err := conn.Close(); err != nil {
		return err
	}
	return knowsBrokers(address, 1)
}

func knowsBrokers(address string, want int) error {
	config := sarama.NewConfig()
	broker := sarama.NewBroker(address)
	if err := broker.Open(config); err != nil {
		return err
	}
	defer broker.Close()
	metadata, err := broker.GetMetadata(sarama.NewMetadataRequest(config.Version, nil))
	if err != nil {
		return err
	}
	if len(metadata.Brokers) < want {
		return fmt.Errorf("it knows %d of %d brokers", len(metadata.Brokers), want)
	}
	return nil
}

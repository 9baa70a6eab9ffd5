package stack

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

// Backend is the servers of one site.
type Backend struct {
	Kafka *servers.Kafka
	Mongo *servers.Mongo
	// Client is connected to Mongo.
	Client *mongo.Client
}

// Servers is the servers of both sites. Many stacks may share them.
type Servers struct {
	Prod, DR Backend
	// Processes are those that Stop ends: all but borrowed Kafka clusters.
	Processes servers.Group
}

// ServerOptions applies to both sites. Names are set here.
type ServerOptions struct {
	Kafka servers.KafkaOptions
	Mongo servers.MongoOptions
	// DRKafka and DRMongo, if set, replace those at DR.
	DRKafka *servers.KafkaOptions
	DRMongo *servers.MongoOptions
	// KafkaOf, if set, lends its Kafka clusters, which are slow to start, so that only MongoDB is new.
	KafkaOf *Servers
}

// StartServers starts prod-kafka, prod-mongo, dr-kafka and dr-mongo, with their files under dir.
func StartServers(ctx context.Context, dir string, opts ServerOptions) (*Servers, error) {
	s := &Servers{}
	if opts.KafkaOf != nil {
		s.Prod.Kafka, s.DR.Kafka = opts.KafkaOf.Prod.Kafka, opts.KafkaOf.DR.Kafka
	}
	starts, ctx := errgroup.WithContext(ctx)
	var started [4]servers.Group
	for i, site := range []*Backend{&s.Prod, &s.DR} {
		name := []string{"prod", "dr"}[i]
		shape := opts.Mongo
		if site == &s.DR && opts.DRMongo != nil {
			shape = *opts.DRMongo
		}
		brokers := opts.Kafka
		if site == &s.DR && opts.DRKafka != nil {
			brokers = *opts.DRKafka
		}
		starts.Go(func() (err error) {
			started[i], err = site.startMongo(ctx, dir, name, shape)
			return err
		})
		if site.Kafka == nil {
			starts.Go(func() (err error) {
				started[2+i], err = site.startKafka(ctx, dir, name, brokers)
				return err
			})
		}
	}
	err := starts.Wait()
	s.Processes = slices.Concat(started[:]...)
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (b *Backend) startKafka(ctx context.Context, dir, site string, opts servers.KafkaOptions) (_ servers.Group, err error) {
	opts.Name = site + "-kafka"
	if b.Kafka, err = servers.StartKafka(ctx, dir, opts); err != nil {
		return nil, err
	}
	return b.Kafka.Brokers, nil
}

func (b *Backend) startMongo(ctx context.Context, dir, site string, opts servers.MongoOptions) (_ servers.Group, err error) {
	opts.Name = site + "-mongo"
	if b.Mongo, err = servers.StartMongo(ctx, dir, opts); err != nil {
		return nil, err
	}
	b.Client, err = mongo.Connect(options.Client().ApplyURI(b.Mongo.URI))
	return b.Mongo.Members, err
}

// Stop closes the clients and kills the servers.
func (s *Servers) Stop() {
	// With a cancelled context, a client does not wait for a server that a test has killed.
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	for _, client := range []*mongo.Client{s.Prod.Client, s.DR.Client} {
		if client != nil {
			client.Disconnect(ctx)
		}
	}
	s.Processes.Kill()
}

package main

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/test/proxy"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// ground is the servers that the contenders share.
type ground struct {
	*stack.Servers
	dir  string
	plan plan
	// farKafka reaches PROD's broker through link.
	farKafka string
	link     proxy.Proxy
	// keys is nil unless the servers demand TLS and passwords.
	keys *keys
}

func startGround(ctx context.Context, dir string, plan plan) (_ *ground, err error) {
	g := &ground{dir: dir, plan: plan}
	mongo := servers.MongoOptions{CacheGB: plan.cacheGB, OplogMB: 16 << 10, Secure: plan.secure}
	options := stack.ServerOptions{Kafka: broker(), DRKafka: new(broker()), Mongo: mongo, DRMongo: &mongo}
	if plan.sharded {
		options.Mongo.Shards, options.Mongo.CacheGB = 2, plan.cacheGB/2
	}
	far := servers.Listener{Name: "FAR"}
	if far.Address, err = servers.FreeAddress(ctx); err != nil {
		return nil, err
	}
	if far.Advertised, err = g.link.Front(ctx, far.Address); err != nil {
		return nil, err
	}
	g.farKafka, options.Kafka.Listeners = far.Advertised, []servers.Listener{far}
	if plan.secure {
		if g.keys, err = newKeys(dir); err != nil {
			return nil, err
		}
		if err := errors.Join(g.keys.guard(ctx, &options.Kafka), g.keys.guard(ctx, options.DRKafka)); err != nil {
			return nil, err
		}
	}
	if g.Servers, err = stack.StartServers(ctx, dir, options); err != nil || !plan.secure {
		return g, err
	}
	g.Prod.Kafka.Bootstrap, g.DR.Kafka.Bootstrap = options.Kafka.Listeners[1].Address, options.DRKafka.Listeners[0].Address
	if err := g.keys.trustMongo(g.Prod.Mongo.URI, g.DR.Mongo.URI); err != nil {
		g.stop()
		return nil, err
	}
	return g, nil
}

func broker() servers.KafkaOptions {
	return servers.KafkaOptions{FullSpeed: true, Properties: map[string]string{
		"listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,FAR:PLAINTEXT,SASL_SSL:SASL_SSL",
	}}
}

// flush has MongoDB write out what came before a measure, which it would otherwise do during it.
func (g *ground) flush(ctx context.Context) error {
	fsync := bson.M{"fsync": 1}
	return errors.Join(g.Prod.Client.Database("admin").RunCommand(ctx, fsync).Err(), g.DR.Client.Database("admin").RunCommand(ctx, fsync).Err())
}

func (g *ground) stop() {
	g.Stop()
	g.link.Close()
}

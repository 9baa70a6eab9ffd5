package servers

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"
)

func (p mongoPlan) startCluster(ctx context.Context) (*Mongo, error) {
	cluster := &Mongo{security: p.security}
	sets, err := p.startSets(ctx)
	for _, set := range sets {
		if set != nil {
			cluster.Members = append(cluster.Members, set.Members...)
		}
	}
	if err == nil {
		cluster.Shards = sets[1:]
		err = p.startRouters(ctx, cluster, sets[0])
	}
	if err != nil {
		cluster.Stop()
		return nil, err
	}
	return cluster, nil
}

// startSets starts the config server and then the shards. Migrations and
// resharding are spared the minutes that they would otherwise wait.
func (p mongoPlan) startSets(ctx context.Context) ([]*Mongo, error) {
	sets := make([]*Mongo, 1+p.Shards)
	starts, ctx := errgroup.WithContext(ctx)
	for i := range sets {
		set := p
		set.Name = fmt.Sprint(p.Name, "-shard", i)
		set.Args = slices.Concat(p.Args, []string{
			"--shardsvr", "--setParameter", "orphanCleanupDelaySecs=0",
			// On a busy machine, every transaction outlasts the default of 500 ms.
			"--setParameter", "migrationLockAcquisitionMaxWaitMS=30000",
		})
		if i == 0 {
			set.Name, set.Members = p.Name+"-config", 1
			set.Args = slices.Concat(p.Args, []string{"--configsvr", "--setParameter", "reshardingMinimumOperationDurationMillis=0"})
			if !strings.HasPrefix(p.Version, "6.") {
				set.Args = append(set.Args, "--setParameter", "reshardingDelayBeforeRemainingOperationTimeQueryMillis=0")
			}
		}
		starts.Go(func() (err error) {
			sets[i], err = set.startSet(ctx)
			return err
		})
	}
	return sets, starts.Wait()
}

func (p mongoPlan) startRouters(ctx context.Context, cluster, config *Mongo) (err error) {
	if cluster.Addresses, err = freeAddresses(ctx, cmp.Or(p.Routers, 1)); err != nil {
		return err
	}
	var routers Group
	for i, address := range cluster.Addresses {
		routers = append(routers, p.process(memberName(p.Name+"-router", i, len(cluster.Addresses)),
			filepath.Join(filepath.Dir(p.mongod), "mongos"), address, []string{"--configdb", config.seedList()}))
	}
	cluster.URI, cluster.Members = cluster.uri(nil), slices.Concat(routers, cluster.Members)
	if err := routers.Start(ctx); err != nil {
		return err
	}
	if err := cluster.addRoot(ctx); err != nil {
		return err
	}
	for _, shard := range cluster.Shards {
		add := bson.D{{Key: "addShard", Value: shard.seedList()}}
		if err := routers[0].await(ctx, func(ctx context.Context) error {
			return cluster.security.admin(ctx, cluster.Addresses[0], add, &struct{}{})
		}); err != nil {
			return err
		}
	}
	return nil
}

func (m *Mongo) seedList() string { return m.Name + "/" + strings.Join(m.Addresses, ",") }

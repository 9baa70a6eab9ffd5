package servers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Primary gives the index of the member that takes writes, or -1.
func (m *Mongo) Primary(ctx context.Context) int {
	for i, address := range m.Addresses {
		var hello struct {
			Primary bool `bson:"isWritablePrimary"`
		}
		if m.Members[i].Running() && m.security.admin(ctx, address, bson.D{{Key: "hello", Value: 1}}, &hello) == nil && hello.Primary {
			return i
		}
	}
	return -1
}

// Elect makes any running member but one primary, without the ten seconds that
// a set waits by itself. If that one is primary, it steps down.
func (m *Mongo) Elect(ctx context.Context, except int) error {
	var candidates []int
	for i, member := range m.Members {
		if i != except && member.Running() {
			candidates = append(candidates, i)
		}
	}
	if len(candidates) == 0 {
		return errors.New("no other member is running")
	}
	turn := 0
	return m.Members[candidates[0]].await(ctx, func(ctx context.Context) error {
		if slices.Contains(candidates, m.Primary(ctx)) {
			return nil
		}
		turn++
		err := m.security.admin(ctx, m.Addresses[candidates[turn%len(candidates)]], bson.D{{Key: "replSetStepUp", Value: 1}}, &struct{}{})
		if err == nil {
			turn--
		}
		return errors.Join(errors.New("no other member is primary yet"), err)
	})
}

// Upgrade restarts each member of a replica set in turn on another release's
// binary, and then raises the feature compatibility version to it.
func (m *Mongo) Upgrade(ctx context.Context, version string) error {
	mongod, err := installMongo(ctx, version)
	if err != nil {
		return err
	}
	for i, member := range m.Members {
		if err := m.Elect(ctx, i); err != nil {
			return err
		}
		member.Terminate(ctx)
		member.Command[0] = mongod
		if err := member.Start(ctx); err != nil {
			return err
		}
	}
	raise := bson.D{{Key: "setFeatureCompatibilityVersion", Value: version}, {Key: "confirm", Value: true}}
	return m.Members[0].await(ctx, func(ctx context.Context) error {
		if err := m.security.admin(ctx, m.Addresses[max(m.Primary(ctx), 0)], raise, &struct{}{}); err != nil {
			return fmt.Errorf("raise the feature compatibility version: %w", err)
		}
		return nil
	})
}

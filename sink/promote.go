package sink

import (
	"context"
	"errors"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// Promotion records that DR became the primary site.
type Promotion struct {
	At time.Time `bson:"at" json:"at"`
	By string    `bson:"by" json:"by"`
	// Handover, after a switchover, is a cluster time of DR at which it equalled PROD.
	Handover mongodb.Time `bson:"handover,omitempty" json:"handover,omitempty"`
	// Incomplete says that DR was known to lack more than PROD's last changes.
	Incomplete bool `bson:"incomplete,omitempty" json:"incomplete,omitempty"`
	// Done says that indexes and TTL are in place too.
	Done bool `bson:"done" json:"done"`
}

// Promote ends the stream for good: no sink writes to DR after it. It then ends
// the index builds that are left, and restores TTL. A repeat finishes what an
// earlier call began.
func (s *Standby) Promote(ctx context.Context, promotion Promotion) error {
	seen, err := s.Checkpoint(ctx)
	switch {
	case err != nil || seen.Promoted != nil && seen.Promoted.Done:
		return err
	case seen.Run == 0:
		return errors.New("nothing of stream " + s.stream + " has reached this deployment")
	case seen.Promoted == nil:
		if err := s.set(ctx, &seen, bson.E{Key: "promoted", Value: promotion}); err != nil {
			return err
		}
	}
	catalog, err := loadCatalog(ctx, s.client, s.stream)
	if err != nil {
		return err
	}
	// One collection's trouble must not keep the others' TTL off.
	var restores errgroup.Group
	restores.SetLimit(8)
	for _, entry := range catalog.byName {
		restores.Go(func() error { return explainDDL(entry.Target, s.restore(ctx, entry)) })
	}
	if err := restores.Wait(); err != nil {
		return err
	}
	return s.set(ctx, &Checkpoint{}, bson.E{Key: "promoted.done", Value: true})
}

func (s *Standby) restore(ctx context.Context, entry *collection) error {
	var commands []bson.D
	if len(entry.Building) > 0 {
		commands = append(commands, entry.createIndexes(entry.Building))
	}
	for _, ttl := range entry.Parked {
		commands = append(commands, entry.setTTL(ttl, ttl.Seconds)...)
	}
	for _, command := range commands {
		_, err := s.client.Run(ctx, entry.Target.Database(), append(command, mongodb.Majority()))
		// DR is the application's now, and it may have dropped things.
		if err != nil && !mongodb.HasCode(err, mongodb.CodeNamespaceNotFound, mongodb.CodeCollectionUUIDMismatch, mongodb.CodeIndexNotFound) {
			return err
		}
	}
	return nil
}

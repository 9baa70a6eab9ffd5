package sink

import (
	"context"
	"math"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// listOnDR gives what DR holds of the namespaces that patterns choose, by PROD's names.
func (a *applier) listOnDR(ctx context.Context, patterns mongodb.Patterns) (map[mongodb.Namespace]mongodb.Listed, error) {
	filter, wanted := patterns.Compile(), mongodb.Patterns{}
	if len(a.mapping.to) == 0 {
		wanted = patterns
	}
	listed, err := a.client.List(ctx, wanted.Compile())
	found := map[mongodb.Namespace]mongodb.Listed{}
	for _, there := range listed {
		if ns, ok := a.mapping.onPROD(there.Namespace); ok && filter.Has(ns) {
			found[ns] = there
		}
	}
	return found, err
}

// adopt puts the collections that DR already holds into the catalog.
func (a *applier) adopt(ctx context.Context, patterns mongodb.Patterns) error {
	found, err := a.listOnDR(ctx, patterns)
	if err != nil {
		return err
	}
	for ns, there := range found {
		if known := a.catalog.byName[ns]; known != nil && known.UUID == there.UUID {
			continue
		}
		entry := newCollection(there.Namespace, there.UUID, there.Spec)
		if !entry.View {
			indexes, err := a.client.Indexes(ctx, there.Namespace)
			if err != nil {
				return err
			}
			for _, index := range indexes {
				entry.parkIndex(index)
			}
		}
		entry.Expired, entry.Expiring = len(entry.Parked) > 0, len(entry.Parked) > 0
		a.catalog.put(ns, entry)
	}
	return nil
}

// stopExpiry turns off the TTL of adopted collections, once the catalog has saved
// it. An index cannot lose its TTL without being built again, so it gets the longest.
func (a *applier) stopExpiry(ctx context.Context) error {
	for _, entry := range a.catalog.byName {
		if !entry.Expiring {
			continue
		}
		for _, ttl := range entry.Parked {
			var never any = int32(math.MaxInt32)
			if ttl.Index == "" {
				never = "off"
			}
			for _, command := range entry.setTTL(ttl, never) {
				if err := a.run(ctx, entry.Target, command); err != nil && !mongodb.HasCode(err, mongodb.CodeIndexNotFound) {
					return explainDDL(entry.ID.Namespace, err)
				}
			}
		}
		entry.Expiring = false
		a.catalog.touch(entry)
	}
	return nil
}

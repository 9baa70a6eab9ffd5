package sink

import (
	"context"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// collection is a collection or view on DR that the sink owns.
type collection struct {
	ID collectionID `bson:"_id"`
	// Target is its name on DR, and UUID its UUID there. Every command names the
	// UUID, so that none can land in another collection of the same name.
	Target   mongodb.Namespace `bson:"target"`
	UUID     mongodb.UUID      `bson:"uuid,omitempty"`
	View     bool              `bson:"view,omitempty"`
	Capped   bool              `bson:"capped,omitempty"`
	Collated bool              `bson:"collated,omitempty"`
	// Copying says that documents are still to come.
	Copying bool `bson:"copying,omitempty"`
	// Lost says that it has missed changes. It may not exist on DR at all.
	Lost bool `bson:"lost,omitempty"`
	// Left says that the filter has left it out since it was made.
	Left bool `bson:"left,omitempty"`
	// Diverged says how a write outside a transaction showed it to differ.
	Diverged string `bson:"diverged,omitempty"`
	// Seen is the last verification during which PROD was known to have it.
	Seen string `bson:"seen,omitempty"`
	// Expired says that it was adopted with a TTL, so DR may have expired documents
	// by itself. Expiring says that it still does.
	Expired  bool `bson:"expired,omitempty"`
	Expiring bool `bson:"expiring,omitempty"`
	// Parked is the TTL that promotion restores.
	Parked []parkedTTL `bson:"parked,omitempty"`
	// Building are indexes, as PROD has them, that may not be complete on DR.
	Building []bson.Raw `bson:"building,omitempty"`
}

type collectionID struct {
	Stream string `bson:"stream"`
	// Namespace is the name on PROD.
	Namespace mongodb.Namespace `bson:"ns"`
}

func newCollection(target mongodb.Namespace, id mongodb.UUID, spec mongodb.Spec) *collection {
	entry := &collection{Target: target, UUID: id, View: spec.IsView(), Capped: spec.IsCapped(), Collated: spec.Has("collation")}
	entry.park("", spec.Options.Lookup(ttlField))
	return entry
}

// direct reports whether the server refuses writes to it inside a transaction.
func (c *collection) direct() bool { return c.Capped || c.Target.IsScripts() }

// command starts a command on the collection, guarded by its UUID.
func (c *collection) command(name string, fields ...bson.E) bson.D {
	return append(bson.D{{Key: name, Value: c.Target.Collection()}, {Key: "collectionUUID", Value: c.UUID}}, fields...)
}

// catalog is the sink's own list of what it made on DR. Changes are saved with
// the next checkpoint.
type catalog struct {
	stream  string
	stored  *mongo.Collection
	byName  map[mongodb.Namespace]*collection
	changed map[mongodb.Namespace]bool
}

func storedCatalog(client *mongodb.Client) *mongo.Collection {
	return client.Database(mongodb.StateDatabase).Collection("collections")
}

func readEntries(ctx context.Context, client *mongodb.Client, match bson.D) (entries []*collection, err error) {
	cursor, err := storedCatalog(client).Find(ctx, match)
	if err == nil {
		err = cursor.All(ctx, &entries)
	}
	return entries, err
}

func loadCatalog(ctx context.Context, client *mongodb.Client, stream string) (*catalog, error) {
	c := &catalog{
		stream: stream, stored: storedCatalog(client),
		byName: map[mongodb.Namespace]*collection{}, changed: map[mongodb.Namespace]bool{},
	}
	// A transaction that spans shards cannot make a collection.
	for _, name := range []string{c.stored.Name(), differences(client).Name()} {
		if err := c.stored.Database().CreateCollection(ctx, name); err != nil && !mongodb.HasCode(err, mongodb.CodeNamespaceExists) {
			return nil, fmt.Errorf("make the sink's catalog: %w", err)
		}
	}
	all, err := readEntries(ctx, client, bson.D{{Key: "_id.stream", Value: stream}})
	if err != nil {
		return nil, fmt.Errorf("read the sink's catalog: %w", err)
	}
	for _, entry := range all {
		c.byName[entry.ID.Namespace] = entry
	}
	return c, nil
}

// put adds an entry under a name, or notes that it has changed.
func (c *catalog) put(ns mongodb.Namespace, entry *collection) {
	entry.ID = collectionID{c.stream, ns}
	c.byName[ns], c.changed[ns] = entry, true
}

func (c *catalog) touch(entry *collection) { c.changed[entry.ID.Namespace] = true }

func (c *catalog) remove(ns mongodb.Namespace) {
	delete(c.byName, ns)
	c.changed[ns] = true
}

func (c *catalog) save(ctx context.Context) error {
	if len(c.changed) == 0 {
		return nil
	}
	writes := make([]mongo.WriteModel, 0, len(c.changed))
	for ns := range c.changed {
		id := bson.D{{Key: "_id", Value: collectionID{c.stream, ns}}}
		if entry := c.byName[ns]; entry != nil {
			writes = append(writes, mongo.NewReplaceOneModel().SetFilter(id).SetReplacement(entry).SetUpsert(true))
		} else {
			writes = append(writes, mongo.NewDeleteOneModel().SetFilter(id))
		}
	}
	_, err := c.stored.BulkWrite(ctx, writes, options.BulkWrite().SetOrdered(false))
	return err
}

// summary gives what the checkpoint shows of the catalog.
func (c *catalog) summary() (lost []mongodb.Namespace, building int) {
	const mostShown = 100
	for ns, entry := range c.byName {
		if building += len(entry.Building); entry.Lost {
			lost = append(lost, ns.Visible())
		}
	}
	slices.Sort(lost)
	return lost[:min(len(lost), mostShown)], building
}

func (c *catalog) saved() { clear(c.changed) }

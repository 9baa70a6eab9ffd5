package mongodb

import (
	"context"
	"fmt"
	"slices"
	"uuid"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// UUID names a collection through renames within its database. A view has none.
type UUID uuid.UUID

// UUIDOf reads a BSON UUID. Any other value gives the zero UUID.
func UUIDOf(value bson.RawValue) (id UUID) {
	if _, data, ok := value.BinaryOK(); ok {
		copy(id[:], data)
	}
	return id
}

// IsZero reports whether there is no UUID.
func (u UUID) IsZero() bool { return u == UUID{} }

// Compare orders UUIDs by their bytes.
func (u UUID) Compare(other UUID) int { return slices.Compare(u[:], other[:]) }

// MarshalBSONValue gives a BSON UUID.
func (u UUID) MarshalBSONValue() (byte, []byte, error) {
	kind, data, err := bson.MarshalValue(bson.Binary{Subtype: bson.TypeBinaryUUID, Data: u[:]})
	return byte(kind), data, err
}

// UnmarshalBSONValue reads a BSON UUID.
func (u *UUID) UnmarshalBSONValue(kind byte, value []byte) error {
	*u = UUIDOf(bson.RawValue{Type: bson.Type(kind), Value: value})
	return nil
}

// Spec is all of a collection or view but its documents, as the server lists it.
type Spec struct {
	Options bson.Raw `bson:"options,omitempty"`
	IDIndex bson.Raw `bson:"idIndex,omitempty"`
	// Indexes are the secondary indexes whose build has ended.
	Indexes []bson.Raw `bson:"indexes,omitempty"`
}

// Has reports whether the options hold a field.
func (s Spec) Has(option string) bool { return !s.Options.Lookup(option).IsZero() }

// IsView reports whether this is a view.
func (s Spec) IsView() bool { return s.Has("viewOn") }

// IsCapped reports whether this is a capped collection.
func (s Spec) IsCapped() bool {
	capped, _ := s.Options.Lookup("capped").BooleanOK()
	return capped
}

// IndexName is the name in an index's specification.
func IndexName(index bson.Raw) string {
	name, _ := index.Lookup("name").StringValueOK()
	return name
}

// Listed is a collection or view in the catalog. Its Spec has no Indexes.
type Listed struct {
	Namespace Namespace
	UUID      UUID
	Spec      Spec
}

// List gives the collections and views that a filter chooses. A time-series
// collection is listed as its buckets.
func (c *Client) List(ctx context.Context, filter *Filter) ([]Listed, error) {
	return c.listChosen(ctx, filter, bson.D{})
}

// ListSystem is List for buckets and system.js alone.
func (c *Client) ListSystem(ctx context.Context, filter *Filter) ([]Listed, error) {
	return c.listChosen(ctx, filter, bson.D{{Key: "name", Value: bson.Regex{Pattern: `^system\.`}}})
}

func (c *Client) listChosen(ctx context.Context, filter *Filter, match bson.D) ([]Listed, error) {
	databases, err := c.ListDatabaseNames(ctx, bson.D{}, options.ListDatabases().SetAuthorizedDatabases(len(filter.Include) > 0))
	if err != nil {
		return nil, fmt.Errorf("list databases: %w", err)
	}
	var all []Listed
	for _, database := range databases {
		if !filter.Reaches(database) {
			continue
		}
		listed, err := c.list(ctx, database, match)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(listed, func(l Listed) bool { return !filter.Has(l.Namespace) })...)
	}
	return all, nil
}

// Lookup finds one collection or view by name.
func (c *Client) Lookup(ctx context.Context, ns Namespace) (entry Listed, found bool, err error) {
	listed, err := c.list(ctx, ns.Database(), bson.D{{Key: "name", Value: ns.Collection()}})
	if err != nil || len(listed) == 0 {
		return Listed{}, false, err
	}
	return listed[0], true, nil
}

func (c *Client) list(ctx context.Context, database string, match bson.D) ([]Listed, error) {
	var rows []struct {
		Name string `bson:"name"`
		Type string `bson:"type"`
		Spec Spec   `bson:",inline"`
		Info struct {
			UUID UUID `bson:"uuid"`
		} `bson:"info"`
	}
	cursor, err := c.Database(database).ListCollections(ctx, match)
	if err == nil {
		err = cursor.All(ctx, &rows)
	}
	if err != nil {
		return nil, fmt.Errorf("list the collections of %s: %w", database, err)
	}
	listed := make([]Listed, 0, len(rows))
	for _, row := range rows {
		// Without a UUID, a time-series collection is only a view of its buckets.
		if row.Type != "timeseries" || !row.Info.UUID.IsZero() {
			listed = append(listed, Listed{NamespaceOf(database, row.Name), row.Info.UUID, row.Spec})
		}
	}
	return listed, nil
}

// Indexes gives a collection's secondary indexes, without those still being built.
func (c *Client) Indexes(ctx context.Context, ns Namespace) ([]bson.Raw, error) {
	var indexes []bson.Raw
	cursor, err := c.Database(ns.Database()).RunCommandCursor(ctx,
		bson.D{{Key: "listIndexes", Value: ns.Collection()}, {Key: "includeBuildUUIDs", Value: true}})
	if err == nil {
		err = cursor.All(ctx, &indexes)
	}
	if err != nil {
		return nil, fmt.Errorf("list the indexes of %s: %w", ns, err)
	}
	return slices.DeleteFunc(indexes, func(index bson.Raw) bool {
		return IndexName(index) == "_id_" || !index.Lookup("clustered").IsZero() || !index.Lookup("buildUUID").IsZero()
	}), nil
}

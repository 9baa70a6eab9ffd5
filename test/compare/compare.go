// Package compare judges whether two MongoDB deployments hold the same bytes.
// It shares no code with the product, so that one mistake cannot hide in both.
//
// It allows only for collection UUIDs, parked TTL, and the databases that
// belong to a deployment itself: admin, config, local and __lifeboat.
package compare

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// Options narrows or sharpens a comparison. The zero value compares everything.
type Options struct {
	// Include, if set, picks the namespaces to compare, on both sides.
	Include func(database, collection string) bool
	TTL     TTL
	// OnDR names the databases that have another name on DR. Include sees PROD's names.
	OnDR map[string]string
}

// DifferenceError is the first place where the two sides were found to differ.
type DifferenceError struct {
	Namespace string
	What      string
}

func (d *DifferenceError) Error() string { return d.Namespace + ": " + d.What }

// Summary counts what was found equal.
type Summary struct{ Collections, Indexes, Documents, Bytes int64 }

func (s Summary) String() string {
	return fmt.Sprintf("%d collections, %d indexes, %d documents, %.1f MB",
		s.Collections, s.Indexes, s.Documents, float64(s.Bytes)/1e6)
}

// Deployments compares collections, views, options, indexes and documents. It returns a
// *DifferenceError if they differ. It holds one batch of documents a side at a time.
func Deployments(ctx context.Context, prod, dr *mongo.Client, options Options) (Summary, error) {
	j := judge{Options: options, prod: prod, dr: dr}
	prodCatalog, drCatalog, err := onBoth(prod, dr, func(client *mongo.Client) (map[string]entry, error) {
		return j.catalog(ctx, client)
	})
	if err != nil {
		return Summary{}, err
	}
	if name, where := unmatched(prodCatalog, drCatalog); where != "" {
		return Summary{}, &DifferenceError{name, where}
	}
	for _, name := range slices.Sorted(maps.Keys(prodCatalog)) {
		what, err := j.collection(ctx, prodCatalog[name], drCatalog[name])
		if err != nil {
			return Summary{}, fmt.Errorf("compare %s: %w", name, err)
		}
		if what != "" {
			return Summary{}, &DifferenceError{name, what}
		}
	}
	return j.equal, nil
}

// The methods of judge describe the first difference, or return "" if there is none.
type judge struct {
	Options
	prod, dr *mongo.Client
	equal    Summary
}

type entry struct {
	database string
	Name     string   `bson:"name"`
	Type     string   `bson:"type"`
	Options  bson.Raw `bson:"options"`
}

func (j *judge) both(e entry) (prod, dr *mongo.Collection) {
	return j.prod.Database(e.database).Collection(e.Name), j.dr.Database(cmp.Or(j.OnDR[e.database], e.database)).Collection(e.Name)
}

// onProd gives PROD's name of a database, or "" for one of DR that a renamed one stands in for.
func (j *judge) onProd(client *mongo.Client, database string) string {
	if client == j.prod {
		return database
	}
	for prod, dr := range j.OnDR {
		if dr == database {
			return prod
		}
	}
	if j.OnDR[database] != "" {
		return ""
	}
	return database
}

func (j *judge) catalog(ctx context.Context, client *mongo.Client) (map[string]entry, error) {
	databases, err := client.ListDatabaseNames(ctx, bson.M{"name": bson.M{"$nin": bson.A{"admin", "config", "local", "__lifeboat"}}})
	if err != nil {
		return nil, err
	}
	catalog := map[string]entry{}
	for _, database := range databases {
		name := j.onProd(client, database)
		if name == "" {
			continue
		}
		// Views are compared by their definitions, and the profiler's log is each server's own.
		cursor, err := client.Database(database).ListCollections(ctx, bson.M{"name": bson.M{"$nin": bson.A{"system.views", "system.profile"}}})
		if err != nil {
			return nil, err
		}
		var entries []entry
		if err := cursor.All(ctx, &entries); err != nil {
			return nil, err
		}
		for _, e := range entries {
			if j.Include == nil || j.Include(name, strings.TrimPrefix(e.Name, "system.buckets.")) {
				e.database = name
				catalog[name+"."+e.Name] = e
			}
		}
	}
	return catalog, nil
}

func (j *judge) collection(ctx context.Context, prod, dr entry) (string, error) {
	j.equal.Collections++
	if prod.Type != dr.Type {
		return fmt.Sprintf("a %s on PROD, a %s on DR", prod.Type, dr.Type), nil
	}
	if what, err := j.settings(prod.Options, dr.Options, false); what != "" || err != nil {
		return "option " + what, err
	}
	// A time series has the indexes and documents of its system.buckets collection.
	if prod.Type != "collection" {
		return "", nil
	}
	if what, err := j.indexes(ctx, prod); what != "" || err != nil {
		return what, err
	}
	return j.documents(ctx, prod)
}

func onBoth[S, T any](prod, dr S, get func(S) (T, error)) (onProd, onDR T, err error) {
	if onProd, err = get(prod); err != nil {
		return onProd, onDR, fmt.Errorf("PROD: %w", err)
	}
	if onDR, err = get(dr); err != nil {
		return onProd, onDR, fmt.Errorf("DR: %w", err)
	}
	return onProd, onDR, nil
}

// unmatched finds a name that only one side has, and says which.
func unmatched[T any](prod, dr map[string]T) (name, where string) {
	for _, name := range slices.Sorted(maps.Keys(prod)) {
		if _, ok := dr[name]; !ok {
			return name, "only on PROD"
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dr)) {
		if _, ok := prod[name]; !ok {
			return name, "only on DR"
		}
	}
	return "", ""
}

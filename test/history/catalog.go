package history

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// names are few, so that steps meet each other's collections.
var names = []string{
	"orders", "Orders", "a.b.c", "with space", "naïve-注文-🛟", `*?[x]\`, "line\nbreak", "tmp.agg_out.mine", "0",
	"systemic", `"quoted",'too'`, strings.Repeat("long", 40), Hidden, Hidden + ".too",
}

// collection is a collection or view. Its Type is empty if it may not exist.
type collection struct {
	database string
	Name     string   `bson:"name"`
	Type     string   `bson:"type"`
	Options  bson.Raw `bson:"options"`
}

func (c collection) namespace() string { return c.database + "." + c.Name }

func (c collection) has(option string) bool { return !c.Options.Lookup(option).IsZero() }

func anything(collection) bool { return true }

func holdsDocuments(c collection) bool { return c.Type == "collection" }

func takesTransactions(c collection) bool { return holdsDocuments(c) && !c.has("capped") }

func isSeries(c collection) bool { return c.Type == "timeseries" }

func isStored(c collection) bool { return c.Type != "view" }

func (h *History) list(ctx context.Context) error {
	if !h.stale {
		return nil
	}
	h.catalog = nil
	for _, database := range h.options.Databases {
		var listed []collection
		cursor, err := h.client.Database(database).ListCollections(ctx, doc("name", doc("$in", names)))
		if err == nil {
			err = cursor.All(ctx, &listed)
		}
		if err != nil {
			return err
		}
		slices.SortFunc(listed, func(a, b collection) int { return cmp.Compare(a.Name, b.Name) })
		for _, c := range listed {
			c.database = database
			h.catalog = append(h.catalog, c)
		}
	}
	h.stale = false
	return nil
}

// anyName may or may not be taken.
func (h *History) anyName() collection {
	return collection{database: pick(h.Dice, h.options.Databases...), Name: pick(h.Dice, names...)}
}

// nameBeside is anyName within a collection's database.
func (h *History) nameBeside(c collection) collection {
	return collection{database: c.database, Name: pick(h.Dice, names...)}
}

// existing picks a collection that fits. If none does it gives any name, so that
// a write makes the collection by itself.
func (h *History) existing(fits func(collection) bool) collection {
	fitting := slices.DeleteFunc(slices.Clone(h.catalog), func(c collection) bool { return !fits(c) })
	if len(fitting) == 0 {
		h.stale = true
		return h.anyName()
	}
	return pick(h.Dice, fitting...)
}

// sample picks some of a collection's first documents, in random order.
func (h *History) sample(ctx context.Context, c collection, count int) ([]bson.Raw, error) {
	find := doc("find", c.Name, "sort", doc("_id", pick(h.Dice, 1, -1)), "limit", 40)
	return h.choose(ctx, c, find, count)
}

// choose picks from what a command's cursor gives.
func (h *History) choose(ctx context.Context, c collection, command bson.D, count int) ([]bson.Raw, error) {
	var all []bson.Raw
	cursor, err := h.client.Database(c.database).RunCommandCursor(ctx, command)
	if err == nil {
		err = cursor.All(ctx, &all)
	}
	if err != nil || len(all) < count {
		return nil, cmp.Or(err, errNothingToDo)
	}
	h.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:count], nil
}

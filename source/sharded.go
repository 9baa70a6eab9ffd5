package source

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/big"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

const (
	// mostRenames is more than a cluster has under way at once.
	mostRenames = 32

	shardedCaveat = "PROD is sharded: each shard's part of a cross-shard transaction reaches DR by itself, so DR can briefly hold only some of the parts"
)

// identity is what the scope knows a collection by. On a sharded cluster that
// comes from its name, because movePrimary and resharding change its UUID.
func (s *scope) identity(ns mongodb.Namespace, id mongodb.UUID) mongodb.UUID {
	if !s.sharded || id.IsZero() {
		return id
	}
	sum := sha256.Sum256([]byte(ns))
	return mongodb.UUID(sum[:len(id)])
}

// visits reports whether a collection is being read, or waits for that.
func (s *scope) visits(id mongodb.UUID) bool {
	_, waits := s.findWaiter(id)
	return waits || s.job(id) != nil
}

// renaming is a rename that another shard may yet report again.
type renaming struct {
	UUID mongodb.UUID      `bson:"uuid"`
	To   mongodb.Namespace `bson:"to"`
}

// unshard deals with what only a sharded cluster does, and reports whether nothing
// of the event is left to translate. The sink knows a repeated create when it sees one.
func (c *capture) unshard(e *event, ns mongodb.Namespace, chosen bool) (done bool) {
	s, uuid := c.scope, e.uuid
	e.uuid = s.identity(ns, uuid)
	if e.write.IsWrite() {
		s.watchShardKey(e)
		return false
	}
	switch e.operation.StringValue() {
	case "shardCollection", "refineCollectionShardKey", "migrateLastChunkFromShard", "migrateChunkToNewShard",
		"reshardBegin", "reshardBlockingWrites", "reshardDoneCatchUp":
		return true
	case "reshardCollection":
		// The new key's index has no event under this name. The last step of a copy brings it.
		c.copier.spoil(e.uuid)
		if chosen && s.live(ns, e.uuid) && s.job(e.uuid) == nil {
			s.Jobs = append(s.Jobs, &job{Namespace: ns, UUID: e.uuid, Begun: true, Read: true})
		}
		return true
	case "rename":
		return !s.noteRename(renaming{uuid, namespaceIn(e.body.Lookup("to").Value)})
	case "drop":
		// Before 8.0, movePrimary ends with drops of collections and views that live on.
		doubtful := c.stream.client.WireVersion < mongodb.Wire80 && !uuid.IsZero()
		if doubtful && ns.IsViewList() {
			s.DoubtedViews = append(s.DoubtedViews, ns.Database())
		}
		if !doubtful || !chosen {
			return false
		}
		c.drop(e, ns)
		s.overtake(ns)
		s.copyAgain(ns, e.uuid)
		s.job(e.uuid).Doubtful = true
		return true
	}
	return false
}

// restoreViews sends the views that a database still has after the drop of its list of views.
func (c *capture) restoreViews(ctx context.Context) error {
	for _, database := range c.scope.DoubtedViews {
		listed, err := c.stream.client.List(ctx, mongodb.Patterns{Include: []string{mongodb.Exactly(database)}}.Compile())
		for _, entry := range listed {
			if err == nil && entry.Spec.IsView() && c.scope.filter.Has(entry.Namespace) {
				err = c.frames.describe(schemas.Create, c.mark.Position.Time, entry.Namespace, entry.Spec)
			}
		}
		if err != nil {
			return err
		}
	}
	c.scope.DoubtedViews = nil
	return nil
}

// noteRename reports whether a rename is news. Before 7.0, every shard reports it.
func (s *scope) noteRename(r renaming) bool {
	if slices.Contains(s.Renames, r) {
		return false
	}
	s.Renames = append(slices.DeleteFunc(s.Renames, func(old renaming) bool { return old.UUID == r.UUID }), r)
	s.Renames = s.Renames[max(0, len(s.Renames)-mostRenames):]
	return true
}

// watchShardKey starts a copy again if a delete could take the wrong document. A
// change of shard key is an insert and a delete, in either order. During a copy
// only the shard key tells the two apart, and a key has no field that the document lacked.
func (s *scope) watchShardKey(e *event) {
	j := s.job(e.uuid)
	if j == nil || j.Purpose != forCopy {
		return
	}
	fields := len(mongodb.Without(e.key))
	if e.write == schemas.Delete && e.inTransaction && fields < j.KeyFields {
		s.copyAgain(j.Namespace, j.UUID)
		return
	}
	j.KeyFields = max(j.KeyFields, fields)
}

// checkTwins looks for one _id on two shards. It leaves the chunk's last document
// to the next, which starts above an _id and would so pass over its twin.
func checkTwins(ns mongodb.Namespace, chunk *mongodb.Chunk) error {
	documents := chunk.Documents
	if !chunk.Last {
		chunk.Documents = documents[:len(documents)-1]
	}
	for i := 1; i < len(documents); i++ {
		a, b := mongodb.ID(documents[i-1]), mongodb.ID(documents[i])
		if a.Equal(b) || sameNumber(a, b) {
			return &connect.Error{
				Code: "source.duplicate_id", Msg: fmt.Sprintf("%q has _id %s on two shards, and DR can hold only one", ns, mongodb.ShowID(a)),
				Remedy: "delete one of the two on PROD or give it another _id, then restart the source's task",
			}
		}
	}
	return nil
}

// sameNumber is exact: a long past 2^53 differs from the double that is nearest to it.
func sameNumber(a, b bson.RawValue) bool {
	exact := func(value bson.RawValue) *big.Rat {
		switch value.Type {
		case bson.TypeInt32, bson.TypeInt64:
			return new(big.Rat).SetInt64(value.AsInt64())
		case bson.TypeDouble:
			return new(big.Rat).SetFloat64(value.Double())
		case bson.TypeDecimal128:
			number, _ := new(big.Rat).SetString(value.Decimal128().String())
			return number
		}
		return nil
	}
	if a.Type == b.Type && a.Type != bson.TypeDecimal128 {
		return false
	}
	x, y := exact(a), exact(b)
	return x != nil && y != nil && x.Cmp(y) == 0
}

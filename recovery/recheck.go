package recovery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/digest"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
)

// With no stream, the two sides are read at different moments, so a document that
// differs is only a suspect. It is cleared when DR shows a version that PROD was
// seen to have, and convicted when PROD's has stood still for the time to settle.

const (
	mostSuspects = 200_000
	recheckBatch = 500
	// absent is the version of a document that is not there.
	absent = 0
)

type suspect struct {
	ns  mongodb.Namespace
	key bson.Raw
	// versions are the hashes that PROD was seen to have, and since is when the last was first seen.
	versions []uint64
	since    time.Time
	settled  bool
}

func (d *direct) suspect(ns mongodb.Namespace, document bson.Raw) {
	key := mongodb.Key(mongodb.ID(document))
	if last := len(d.suspects) - 1; last < 0 || d.suspects[last].ns != ns || !slices.Equal(d.suspects[last].key, key) {
		d.suspects = append(d.suspects, &suspect{ns: ns, key: key})
	}
}

func (d *direct) recheck(ctx context.Context) error {
	// A document that never stands still is given up after this long.
	deadline := time.Now().Add(4*d.settle + time.Second)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, max(d.settle/10, 10*time.Millisecond)) {
		d.progress(fmt.Sprintf("looking again at %d documents that differ", len(d.suspects)))
		late := time.Now().After(deadline) && pause > 10*time.Millisecond
		for rest := d.suspects; len(rest) > 0; {
			size := slices.IndexFunc(rest[:min(len(rest), recheckBatch)], func(s *suspect) bool { return s.ns != rest[0].ns })
			if size < 0 {
				size = min(len(rest), recheckBatch)
			}
			if err := d.look(ctx, rest[:size], late); err != nil {
				return err
			}
			rest = rest[size:]
		}
		if d.suspects = slices.DeleteFunc(d.suspects, func(s *suspect) bool { return s.settled }); len(d.suspects) == 0 {
			return nil
		}
		if err := wait.For(ctx, pause); err != nil {
			return err
		}
	}
}

func (d *direct) look(ctx context.Context, suspects []*suspect, late bool) error {
	began := time.Now()
	prod, err := d.versions(ctx, d.prod, suspects)
	if err != nil {
		return err
	}
	dr, err := d.versions(ctx, d.dr, suspects)
	if err != nil {
		return err
	}
	for _, s := range suspects {
		ours, theirs := prod[string(s.key)], dr[string(s.key)]
		if len(s.versions) == 0 || s.versions[len(s.versions)-1] != ours {
			s.versions, s.since = append(s.versions, ours), time.Now()
		}
		s.settled = true
		switch {
		case slices.Contains(s.versions, theirs):
		case began.Sub(s.since) >= d.settle:
			d.verdict.addDocument(s.ns, howDiffers(ours, theirs), mongodb.ShowID(mongodb.ID(s.key)))
		case late:
			d.verdict.Unsure++
			d.verdict.skip(s.ns)
		default:
			s.settled = false
		}
	}
	return nil
}

func howDiffers(prod, dr uint64) digest.How {
	switch {
	case dr == absent:
		return digest.Missing
	case prod == absent:
		return digest.Extra
	}
	return digest.Changed
}

// versions gives the hash of each suspect that a deployment has, by its key.
func (d *direct) versions(ctx context.Context, client *mongodb.Client, suspects []*suspect) (map[string]uint64, error) {
	ids := make(bson.A, len(suspects))
	for i, s := range suspects {
		ids[i] = mongodb.ID(s.key)
	}
	stages := bson.A{bson.M{"$match": bson.M{"_id": bson.M{"$in": ids}}}}
	if d.Method == digest.Keys || d.Method == digest.Count {
		stages = append(stages, bson.M{"$project": bson.M{"_id": 1}})
	}
	cursor, err := client.Scan(ctx, mongodb.Scan{Namespace: suspects[0].ns, Stages: stages})
	if err != nil {
		return nil, err
	}
	defer cursor.Close(ctx)
	found := map[string]uint64{}
	for cursor.Next(ctx) {
		found[string(mongodb.Key(mongodb.ID(cursor.Current)))] = max(xxhash.Sum64(cursor.Current), absent+1)
	}
	return found, cursor.Err()
}

package recovery

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/digest"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/sink"
)

// DigestsPath is where a promoted site gives its digests, for an old PROD whose
// oplog cannot say what is stranded. No stream can carry them: a sink would
// overwrite stranded documents before they are saved.
const DigestsPath = "/peer/digests"

// digestLine is a collection's structure, or one of its digests. It travels as a JSON string of BSON.
type digestLine struct {
	Namespace mongodb.Namespace `bson:"ns"`
	Spec      *mongodb.Spec     `bson:"spec,omitempty"`
	Digest    *digest.Digest    `bson:"digest,omitempty"`
}

// Digests writes the checksums of the stream's promoted standby.
func (s *Site) Digests(ctx context.Context, ask Since, out io.Writer) error {
	c, at, err := s.promoted(ctx, ask.Topic)
	if err != nil {
		return err
	}
	client, err := s.adminAddress(*c).connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	listed, err := client.List(ctx, at.Mark.Patterns.Compile())
	if err != nil {
		return err
	}
	lines := json.NewEncoder(out)
	send := func(line digestLine) error {
		encoded, err := bson.Marshal(line)
		if err != nil {
			return err
		}
		return lines.Encode(encoded)
	}
	for _, entry := range listed {
		spec, found, err := sink.Describe(ctx, client, entry.Namespace)
		if found {
			err = send(digestLine{Namespace: entry.Namespace, Spec: &spec})
		}
		if found && err == nil && !spec.IsView() {
			err = eachDigest(ctx, client, entry.Namespace, digest.Check{Method: digest.Checksum}, func(d *digest.Digest, _ int) error {
				return send(digestLine{Namespace: entry.Namespace, Digest: d})
			})
		}
		if err != nil {
			return err
		}
	}
	return lines.Encode(Trailer{Receipt: ask.Topic})
}

// eachDigest reads a collection as it is now, and gives each digest with the bytes that it stands for.
func eachDigest(ctx context.Context, client *mongodb.Client, ns mongodb.Namespace, check digest.Check, visit func(*digest.Digest, int) error) error {
	const chunkBytes, sampleBytes = 2 << 20, 64 << 20
	scan, budget := mongodb.Scan{Namespace: ns}, chunkBytes
	if check.Narrow(&scan); !check.Ranged() {
		budget = sampleBytes
	}
	for {
		chunk, err := client.ReadChunk(ctx, scan, budget)
		if err != nil {
			return err
		}
		for bounds, documents := range chunk.Cut(4 * budget) {
			size := 0
			for _, document := range documents {
				size += len(document)
			}
			if err := visit(new(check.Of(bounds, documents, nil)), size); err != nil {
				return err
			}
			scan.Range.After = bounds.Through
		}
		if scan.Limit = chunk.NextLimit; chunk.Last {
			return nil
		}
	}
}

// compare saves all that the old PROD has and the promoted standby has not, or has otherwise.
func (r *rescue) compare(ctx context.Context, p peer, topic string, filter *mongodb.Filter) error {
	listed, err := r.client.List(ctx, filter)
	if err != nil {
		return err
	}
	// compared says whether the other site has digests of a collection here.
	compared, views := map[mongodb.Namespace]bool{}, map[mongodb.Namespace]bool{}
	for _, entry := range listed {
		compared[entry.Namespace], views[entry.Namespace] = false, entry.Spec.IsView()
	}
	specs := map[mongodb.Namespace]*mongodb.Spec{}
	_, err = ReadLines(ctx, p.Client, DigestsPath, Since{Topic: topic}, func(text []byte) error {
		var encoded []byte
		var line digestLine
		if err := json.Unmarshal(text, &encoded); err != nil {
			return err
		}
		if err := bson.Unmarshal(encoded, &line); err != nil {
			return err
		}
		if _, here := compared[line.Namespace]; line.Digest == nil || !here || views[line.Namespace] {
			if line.Spec != nil {
				specs[line.Namespace] = line.Spec
			}
			return nil
		}
		compared[line.Namespace] = true
		return r.saveDiffering(ctx, line.Namespace, line.Digest)
	})
	if err != nil {
		return err
	}
	for _, ns := range slices.Sorted(maps.Keys(compared)) {
		if err := r.saveStructure(ctx, ns, specs[ns]); err != nil {
			return err
		}
		if !compared[ns] && !views[ns] {
			if err := r.saveDiffering(ctx, ns, &digest.Digest{Method: digest.Checksum}); err != nil {
				return err
			}
		}
	}
	return nil
}

func lineAbout(operation string, ns mongodb.Namespace, fields ...bson.E) bson.D {
	where := bson.D{{Key: "db", Value: ns.Database()}, {Key: "coll", Value: ns.Collection()}}
	return append(bson.D{{Key: "operationType", Value: operation}, {Key: "ns", Value: where}}, fields...)
}

var rescued = map[digest.How]string{digest.Extra: "onlyHere", digest.Changed: "differs", digest.Missing: "absentHere"}

func (r *rescue) saveDiffering(ctx context.Context, ns mongodb.Namespace, d *digest.Digest) (err error) {
	_, failure := d.Walk(ctx, r.client, mongodb.Scan{Namespace: ns}, func(document bson.Raw, how digest.How) {
		line := lineAbout(rescued[how], ns, bson.E{Key: "documentKey", Value: mongodb.Key(mongodb.ID(document))})
		if how != digest.Missing {
			line = append(line, bson.E{Key: "fullDocument", Value: document})
		}
		if err == nil {
			err = r.write(line)
		}
	})
	if failure != nil {
		return failure
	}
	return err
}

func (r *rescue) saveStructure(ctx context.Context, ns mongodb.Namespace, theirs *mongodb.Spec) error {
	ours, found, err := sink.Describe(ctx, r.client, ns)
	if !found || theirs != nil && digest.Options(*theirs, ours) == "" && digest.Indexes(*theirs, ours) == nil {
		return err
	}
	return r.write(lineAbout("structure", ns, bson.E{Key: "structure", Value: ours}))
}

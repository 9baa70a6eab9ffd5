package sink

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/internal/digest"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// Verification is the result of comparing DR with PROD's digests.
type Verification struct {
	schemas.Verification `bson:",inline"`
	Began                time.Time `bson:"began" json:"began_at"`
	Ended                time.Time `bson:"ended,omitempty" json:"ended_at,omitzero"`
	Collections          int64     `bson:"collections" json:"collections"`
	Documents            int64     `bson:"documents" json:"documents"`
	// Unsure counts writes whose documents could not be judged, on a server that
	// cannot read a range at one instant of the stream.
	Unsure int64 `bson:"unsure,omitempty" json:"unsure,omitempty"`
	// Unmatched are the globs of Namespaces that have matched nothing on PROD.
	Unmatched []string `bson:"unmatched,omitempty" json:"-"`
	// Differences counts all that was found, and Mendable what a repair can mend.
	Differences  int64 `bson:"differences" json:"differences"`
	Mendable     int64 `bson:"mendable" json:"mendable"`
	digest.Tally `bson:",inline"`
}

// Full reports whether it compares every byte that the stream covers.
func (v *Verification) Full() bool {
	return v.Method == digest.Checksum && v.Namespaces.Equal(mongodb.Patterns{})
}

// verifier works through a span of verification records. The sink is then
// exactly where PROD was when the source read them.
type verifier struct {
	*applier
	next  Checkpoint
	found []Difference
}

func (a *applier) applyVerification(ctx context.Context, s span) error {
	next, err := a.after(s)
	if err != nil {
		return err
	}
	v := &verifier{applier: a, next: next}
	if next.Verifying != nil {
		v.next.Verifying = new(*next.Verifying)
	}
	outcomes, err := v.compareDigests(ctx, s.records())
	for i := 0; err == nil && i < len(outcomes); i++ {
		err = v.take(ctx, &s.records()[i], &outcomes[i])
	}
	if err != nil {
		return err
	}
	return a.commit(ctx, v.next, func(ctx context.Context) error {
		if len(v.found) == 0 {
			return nil
		}
		_, err := differences(a.client).InsertMany(ctx, v.found)
		return err
	})
}

type comparison struct {
	digest  digest.Digest
	outcome digest.Outcome
}

func (v *verifier) compareDigests(ctx context.Context, records []schemas.Record) ([]comparison, error) {
	results := make([]comparison, len(records))
	var reads errgroup.Group
	reads.SetLimit(4)
	for i := range records {
		record, result := &records[i], &results[i]
		entry := v.catalog.byName[record.Namespace]
		if record.Kind != schemas.Digest || entry == nil || entry.View || entry.Lost {
			continue
		}
		reads.Go(func() (err error) {
			if err := readBody(record, &result.digest); err != nil {
				return err
			}
			result.outcome, err = result.digest.Compare(ctx, v.client, mongodb.Scan{Namespace: entry.Target, UUID: entry.UUID})
			if mongodb.HasCode(err, mongodb.CodeCollectionUUIDMismatch) {
				// The collection's Check will say so.
				return nil
			}
			return err
		})
	}
	return results, reads.Wait()
}

func (v *verifier) take(ctx context.Context, record *schemas.Record, compared *comparison) error {
	running := v.next.Verifying
	switch {
	case record.Kind == schemas.VerifyBegin:
		return v.begin(ctx, record)
	case running == nil || record.Kind == schemas.Close:
		// The sink joined the stream after this verification began, or a frame ends.
	case record.Kind == schemas.Digest:
		running.Documents += compared.digest.Count
		running.Unsure += int64(len(compared.digest.Unsure))
		if !compared.outcome.Equal() {
			running.Add(compared.outcome.Tally)
			v.note(Difference{
				Namespace: record.Namespace, Aspect: Documents, Range: compared.digest.Range, Outcome: compared.outcome,
				Whole: v.catalog.byName[record.Namespace].direct(),
			})
		}
	case record.Kind == schemas.Check:
		running.Collections++
		running.Unmatched = mongodb.NotMatching(running.Unmatched, record.Namespace)
		return v.check(ctx, record)
	default:
		return v.end(ctx)
	}
	return nil
}

func (v *verifier) note(d Difference) {
	running := v.next.Verifying
	if running.Differences++; d.Aspect.mendable() {
		running.Mendable++
	}
	d.ID, d.Stream, d.Verification = bson.NewObjectID(), v.next.Stream, running.ID
	v.found = append(v.found, d)
}

func (v *verifier) begin(ctx context.Context, record *schemas.Record) error {
	v.next.Verifying = &Verification{Began: time.Now()}
	kept := bson.A{}
	for _, done := range []*Verification{v.next.Verified, v.checkpoint.Verified} {
		if done != nil {
			kept = append(kept, done.ID)
		}
	}
	_, err := differences(v.client).DeleteMany(ctx, bson.D{{Key: "stream", Value: v.next.Stream}, {Key: "verification", Value: bson.D{{Key: "$nin", Value: kept}}}})
	if err != nil {
		return err
	}
	err = readBody(record, &v.next.Verifying.Verification)
	v.next.Verifying.Unmatched = v.next.Verifying.Namespaces.Include
	return err
}

// check compares a collection's options and indexes.
func (v *verifier) check(ctx context.Context, record *schemas.Record) error {
	var prod mongodb.Spec
	if err := readBody(record, &prod); err != nil {
		return err
	}
	ns := record.Namespace
	if v.quarantined(ns) {
		return nil
	}
	entry := v.catalog.byName[ns]
	if entry == nil {
		v.note(Difference{Namespace: ns, Aspect: Absent, Whole: true})
		return nil
	}
	v.seen(entry)
	dr, found, err := entry.describe(ctx, v.client)
	switch {
	case err != nil:
		return err
	case !found || entry.Lost:
		v.note(Difference{Namespace: ns, Aspect: Absent, Whole: true})
		return nil
	}
	if how := digest.Options(prod, dr); how != "" {
		v.note(Difference{Namespace: ns, Aspect: Options, Detail: how, Whole: true})
	}
	if how := digest.Indexes(prod, dr); how != nil {
		v.note(Difference{Namespace: ns, Aspect: Indexes, Detail: strings.Join(how, "; ")})
	}
	return nil
}

// end looks for what PROD did not name, and for what went wrong after its check.
func (v *verifier) end(ctx context.Context) error {
	running := v.next.Verifying
	covered, asked := v.next.Mark.Patterns.Compile(), running.Namespaces.Compile()
	for ns, entry := range v.catalog.byName {
		switch {
		case !covered.Has(ns) || !asked.Has(ns) || v.quarantined(ns):
		case entry.Seen != running.ID:
			v.note(Difference{Namespace: ns, Aspect: Surplus, Whole: true})
		case running.Mendable == 0 && entry.Lost:
			v.note(Difference{Namespace: ns, Aspect: Absent, Whole: true})
		case running.Mendable == 0 && entry.Copying:
			v.note(Difference{Namespace: ns, Aspect: Indexes, Detail: "its copy or repair was left unfinished"})
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.quarantine, v.next.Mark.Quarantined)))) {
		if ns := mongodb.Namespace(name); asked.Has(ns) {
			v.note(Difference{Namespace: ns, Aspect: Quarantine})
		}
	}
	if err := v.noteForeign(ctx, asked); err != nil {
		return err
	}
	running.Ended = time.Now()
	v.next.Verified, v.next.Verifying = running, nil
	if running.Mendable > 0 {
		v.next.Differs = true
	} else if running.Full() {
		v.next.Repair, v.next.Unverified, v.next.Differs = nil, false, false
	}
	return nil
}

func (v *verifier) noteForeign(ctx context.Context, asked *mongodb.Filter) error {
	there, err := v.listOnDR(ctx, v.next.Mark.Patterns)
	if err != nil {
		return err
	}
	// Another stream may own them.
	var owned []mongodb.Namespace
	if err := v.catalog.stored.Distinct(ctx, "target", bson.D{{Key: "_id.stream", Value: bson.D{{Key: "$ne", Value: v.next.Stream}}}}).Decode(&owned); err != nil {
		return err
	}
	for ns, listed := range there {
		if v.catalog.byName[ns] == nil && asked.Has(ns) && !slices.Contains(owned, listed.Namespace) {
			v.note(Difference{Namespace: ns, Aspect: Foreign, Detail: "lifeboat did not make it, and will not drop it"})
		}
	}
	return nil
}

// seen notes that PROD has a collection, as far as the running verification is concerned.
func (v *verifier) seen(entry *collection) {
	entry.Seen = v.next.Verifying.ID
	v.catalog.touch(entry)
}

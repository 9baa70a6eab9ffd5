package recovery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/digest"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/source"
)

const usualSettle = 5 * time.Second

// Comparison compares two deployments that are both within reach, with no stream.
type Comparison struct {
	Prod string `json:"prod_uri"`
	DR   string `json:"dr_uri"`
	Check
	// SettleSeconds is how long a difference must last to count. It should exceed DR's lag.
	SettleSeconds float64 `json:"settle_seconds,omitempty"`
}

// direct is a comparison in progress.
type direct struct {
	source.Verify
	prod, dr *mongodb.Client
	settle   time.Duration
	progress func(string)
	verdict  Verdict
	suspects []*suspect
	read     int64
	// unmatched are the globs that have matched no collection.
	unmatched []string
}

// Run compares, and tells progress how far it has come.
func (c Comparison) Run(ctx context.Context, progress func(string)) (_ Verdict, err error) {
	d := &direct{progress: progress, settle: cmp.Or(time.Duration(c.SettleSeconds*float64(time.Second)), usualSettle)}
	if d.Verify, err = c.parse(); err != nil {
		return Verdict{}, err
	}
	if d.settle < 0 || d.settle > time.Hour {
		return Verdict{}, refuse(control.Invalid, "the time to settle must be above 0 and at most an hour")
	}
	var identities [2]mongodb.Identity
	for i, client := range []**mongodb.Client{&d.prod, &d.dr} {
		side, uri := []string{"PROD", "DR"}[i], strings.TrimSpace([]string{c.Prod, c.DR}[i])
		if err := mongodb.CheckURI(uri); err != nil {
			return Verdict{}, refuse(control.Invalid, "%s's URI %v", side, err)
		}
		if *client, err = mongodb.Connect(ctx, uri); err != nil {
			return Verdict{}, refuse(control.Unavailable, "%s: %v", side, err)
		}
		defer (*client).Close()
		if identities[i], err = (*client).Identity(ctx); err != nil {
			return Verdict{}, err
		}
	}
	if identities[0].Same(identities[1]) {
		return Verdict{}, refuse(control.Invalid, "both URIs lead to the same deployment, which would prove nothing")
	}
	d.verdict = Verdict{Method: d.Method, Namespaces: d.Namespaces.Include, Began: time.Now().UTC()}
	// Two users who can see nothing must not make an empty "equal".
	if d.unmatched = d.Namespaces.Include; len(d.unmatched) == 0 {
		d.unmatched = []string{"*"}
	}
	err = d.run(ctx)
	d.verdict.Ended = time.Now().UTC()
	d.verdict.conclude(d.unmatched)
	return d.verdict, err
}

func (d *direct) run(ctx context.Context) error {
	names := map[mongodb.Namespace]bool{}
	for _, client := range []*mongodb.Client{d.prod, d.dr} {
		listed, err := client.List(ctx, d.Namespaces.Compile())
		if err != nil {
			return err
		}
		for _, entry := range listed {
			names[entry.Namespace], d.unmatched = true, mongodb.NotMatching(d.unmatched, entry.Namespace)
		}
	}
	// What differs in structure, or is not on both sides yet, gets a second look.
	var later []mongodb.Namespace
	for i, ns := range slices.Sorted(maps.Keys(names)) {
		d.progress(fmt.Sprintf("comparing %s, collection %d of %d", ns, i+1, len(names)))
		if done, err := d.collection(ctx, ns, false); err != nil {
			return err
		} else if !done {
			later = append(later, ns)
		}
	}
	if len(later) > 0 {
		if err := wait.For(ctx, d.settle); err != nil {
			return err
		}
	}
	for _, ns := range later {
		if _, err := d.collection(ctx, ns, true); err != nil {
			return err
		}
	}
	return d.recheck(ctx)
}

func (d *direct) collection(ctx context.Context, ns mongodb.Namespace, final bool) (done bool, err error) {
	prod, onProd, errProd := sink.Describe(ctx, d.prod, ns)
	dr, onDR, errDR := sink.Describe(ctx, d.dr, ns)
	if err := cmp.Or(errProd, errDR); err != nil {
		if !final && mongodb.HasCode(err, mongodb.CodeNamespaceNotFound) {
			return false, nil
		}
		return false, err
	}
	found := structure(prod, dr, onProd, onDR)
	if len(found) > 0 && !final {
		return false, nil
	}
	for _, difference := range found {
		difference.Namespace = ns
		d.verdict.add(1, difference)
	}
	if onProd {
		d.verdict.Collections++
	}
	if !onProd || !onDR || prod.IsView() || dr.IsView() {
		return true, nil
	}
	return true, d.documents(ctx, ns)
}

func structure(prod, dr mongodb.Spec, onProd, onDR bool) (found []Difference) {
	switch {
	case onProd && !onDR:
		return []Difference{{How: string(sink.Absent)}}
	case onDR && !onProd:
		return []Difference{{How: string(sink.Surplus)}}
	}
	if how := digest.Options(prod, dr); how != "" {
		found = append(found, Difference{How: string(sink.Options), Detail: how})
	}
	if how := digest.Indexes(prod, dr); how != nil {
		found = append(found, Difference{How: string(sink.Indexes), Detail: strings.Join(how, "; ")})
	}
	return found
}

func (d *direct) documents(ctx context.Context, ns mongodb.Namespace) error {
	check := d.Check
	switch check.Method {
	case digest.Count:
		// Counts that differ may only be in motion. The keys tell.
		prod, errProd := count(ctx, d.prod, ns)
		dr, errDR := count(ctx, d.dr, ns)
		if err := cmp.Or(errProd, errDR); err != nil || prod == dr {
			d.verdict.Documents += prod
			return err
		}
		check.Method = digest.Keys
	case digest.Newest:
		// DR's newest must be on PROD, as PROD's must be on DR.
		err := eachDigest(ctx, d.dr, ns, check, func(newest *digest.Digest, _ int) error {
			for entry := range mongodb.Documents(newest.Entries) {
				d.suspect(ns, entry)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return eachDigest(ctx, d.prod, ns, check, func(part *digest.Digest, size int) error {
		d.verdict.Documents, d.read = d.verdict.Documents+part.Count, d.read+int64(size)
		_, err := part.Walk(ctx, d.dr, mongodb.Scan{Namespace: ns}, func(document bson.Raw, _ digest.How) { d.suspect(ns, document) })
		if err == nil && len(d.suspects) >= mostSuspects {
			err = d.recheck(ctx)
		}
		if err != nil || d.BytesPerSecond == 0 {
			return err
		}
		return wait.For(ctx, time.Duration(float64(d.read)/float64(d.BytesPerSecond)*float64(time.Second))-time.Since(d.verdict.Began))
	})
}

func count(ctx context.Context, client *mongodb.Client, ns mongodb.Namespace) (int64, error) {
	return client.Database(ns.Database()).Collection(ns.Collection()).CountDocuments(ctx, bson.D{})
}

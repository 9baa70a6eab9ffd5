package recovery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/digest"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/source"
)

// mostListed bounds a verdict's list of differences. Its total goes on.
const mostListed = 1000

// Check says what to compare, and how.
type Check struct {
	// Method is checksum unless it is given.
	Method string `json:"method,omitempty"`
	Sample int    `json:"sample,omitempty"`
	Field  string `json:"field,omitempty"`
	// Namespaces are globs that narrow the comparison.
	Namespaces     []string `json:"namespaces,omitempty"`
	BytesPerSecond int64    `json:"bytes_per_second,omitempty"`
}

func (c Check) parse() (verify source.Verify, err error) {
	method := cmp.Or(strings.ToLower(strings.TrimSpace(c.Method)), string(digest.Checksum))
	verify.Check = digest.Check{Method: digest.Method(method), Sample: c.Sample, Field: strings.TrimSpace(c.Field)}
	for _, glob := range c.Namespaces {
		verify.Namespaces.Include = append(verify.Namespaces.Include, strings.TrimSpace(glob))
	}
	if verify.BytesPerSecond = c.BytesPerSecond; c.BytesPerSecond < 0 {
		err = errors.New("the rate must not be negative")
	}
	if err := cmp.Or(err, verify.Validate(), mongodb.CheckPatterns(verify.Namespaces.Include)); err != nil {
		return verify, refuse(control.Invalid, "%v", err)
	}
	return verify, nil
}

// Verdict is the result of a comparison.
type Verdict struct {
	Stream string        `bson:"stream" json:"stream,omitempty"`
	Sink   string        `bson:"sink" json:"sink,omitempty"`
	Method digest.Method `bson:"method" json:"method,omitempty"`
	// Equal says that all that was asked for was compared, and that nothing differs.
	Equal       bool      `bson:"equal" json:"equal"`
	Namespaces  []string  `bson:"namespaces,omitempty" json:"namespaces,omitempty"`
	Began       time.Time `bson:"began" json:"began_at,omitzero"`
	Ended       time.Time `bson:"ended" json:"ended_at,omitzero"`
	Collections int64     `bson:"collections" json:"collections"`
	Documents   int64     `bson:"documents" json:"documents"`
	// Total counts the differences, and Differences lists the first of them.
	Total       int64        `bson:"total" json:"differences_total"`
	Differences []Difference `bson:"differences,omitempty" json:"differences,omitempty"`
	// Unverified names what could not be compared.
	Unverified []mongodb.Namespace `bson:"unverified,omitempty" json:"unverified,omitempty"`
	// Unsure counts writes that fell into a read that was not of one instant. Their documents were left out.
	Unsure int64 `bson:"unsure,omitempty" json:"unsure_documents,omitempty"`
}

// Difference is a document, or something about a whole collection, that differs on the standby.
type Difference struct {
	Namespace mongodb.Namespace `bson:"ns" json:"namespace"`
	// How is missing, extra, changed or not_newest for a document, and missing,
	// extra, foreign, options, indexes or documents for a collection.
	How string `bson:"how" json:"how"`
	// ID is the document's _id in Extended JSON.
	ID     json.RawMessage `bson:"id,omitempty" json:"_id,omitempty"`
	Detail string          `bson:"detail,omitempty" json:"detail,omitempty"`
}

func (v *Verdict) add(count int64, d Difference) {
	const longestDetail = 2000
	if v.Total += count; len(v.Differences) < mostListed {
		d.Namespace, d.Detail = d.Namespace.Visible(), fmt.Sprintf("%.*s", longestDetail, d.Detail)
		v.Differences = append(v.Differences, d)
	}
}

func (v *Verdict) addDocument(ns mongodb.Namespace, how digest.How, shownID string) {
	id := json.RawMessage(shownID)
	if !json.Valid(id) {
		id, _ = json.Marshal(shownID) // A long _id is cut short, and so is only text.
	}
	v.add(1, Difference{Namespace: ns, How: string(how), ID: id})
}

func (v *Verdict) skip(ns mongodb.Namespace) {
	if !slices.Contains(v.Unverified, ns.Visible()) {
		v.Unverified = append(v.Unverified, ns.Visible())
	}
}

// conclude takes the globs that matched nothing. They may be misspelt, so they prove nothing.
func (v *Verdict) conclude(unmatched []string) {
	for _, glob := range unmatched {
		v.skip(mongodb.Namespace(glob))
	}
	v.Equal = v.Total == 0 && len(v.Unverified) == 0
}

// verdict gives the last verification that ended, as of the checkpoint last read.
func (l *leg) verdict(ctx context.Context) (Verdict, error) {
	v, done := Verdict{Stream: l.topic, Sink: l.sink.Name}, l.at.Verified
	if done == nil {
		return v, nil
	}
	v.Method, v.Namespaces, v.Began, v.Ended = done.Method, done.Namespaces.Include, done.Began, done.Ended
	v.Collections, v.Documents, v.Unsure = done.Collections, done.Documents, done.Unsure
	var seen int64
	err := l.Differences(ctx, done.ID, func(d sink.Difference) bool {
		seen++
		switch d.Aspect {
		case sink.Quarantine:
			v.skip(d.Namespace)
		case sink.Documents:
			for _, finding := range d.Findings {
				v.addDocument(d.Namespace, finding.How, finding.ID)
			}
			if more := d.Missing + d.Extra + d.Changed - int64(len(d.Findings)); more > 0 {
				v.add(more, Difference{Namespace: d.Namespace, How: string(d.Aspect),
					Detail: fmt.Sprintf("one range has %d missing, %d extra and %d changed", d.Missing, d.Extra, d.Changed)})
			}
		default:
			v.add(1, Difference{Namespace: d.Namespace, How: string(d.Aspect), Detail: d.Detail})
		}
		return true
	})
	// A later verification may have removed the details meanwhile.
	v.Total += max(0, done.Differences-seen)
	v.conclude(done.Unmatched)
	return v, err
}

// LastVerdicts gives the last verdict on each standby of the named streams.
func (s *Site) LastVerdicts(ctx context.Context, names string) (verdicts []Verdict, err error) {
	err = s.eachStandby(ctx, names, func(l *leg) error {
		verdict, err := l.verdict(ctx)
		verdicts = append(verdicts, verdict)
		return err
	})
	return verdicts, err
}

func (s *Site) eachStandby(ctx context.Context, names string, visit func(*leg) error) (err error) {
	r := &run{site: s, clients: map[string]*mongodb.Client{}}
	defer r.close()
	if r.streams, err = s.choose(names); err == nil {
		err = r.openLegs(ctx)
	}
	if err != nil {
		return err
	}
	return r.eachLeg(visit)
}

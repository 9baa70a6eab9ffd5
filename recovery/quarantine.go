package recovery

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/digest"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/source"
)

// quarantineKey is the source's and the sink's. The sink passes over what is on
// its way already, and the source sends no more.
var quarantineKey = source.Quarantined.Name()

func unprotected(at *sink.Checkpoint) []mongodb.Namespace {
	all := slices.Clone(at.Unprotected)
	for _, name := range at.Mark.Quarantined {
		all = append(all, mongodb.Namespace(name))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (r *run) planQuarantine(ctx context.Context) error {
	name, err := r.openNamespace(ctx)
	if err != nil {
		return err
	}
	r.warn("%s is unprotected until `lifeboat release %[1]s`", name)
	r.step("Leave "+name+" out of the stream", func(ctx context.Context) error { return r.setQuarantine(ctx, name, true) })
	return nil
}

func (r *run) planRelease(ctx context.Context) error {
	name, err := r.openNamespace(ctx)
	if err != nil {
		return err
	}
	r.step("Take "+name+" back into the stream, and copy it again", func(ctx context.Context) error { return r.setQuarantine(ctx, name, false) })
	r.step("Compare it with PROD, and repair what differs", func(ctx context.Context) error {
		check := source.Verify{Method: digest.Checksum, Namespaces: mongodb.Patterns{Include: []string{mongodb.Exactly(name)}}}
		return r.eachLeg(func(l *leg) error {
			verdict, err := r.verify(ctx, l, check, nil)
			if err == nil && verdict.Collections == 0 && verdict.Total == 0 {
				r.warn("PROD has no %s, so there is nothing to compare", name)
				r.update(func(op *Operation) { op.Verdicts = op.Verdicts[:len(op.Verdicts)-1] })
			}
			if err != nil || l.at.Verified.Mendable == 0 {
				return err
			}
			return r.repair(ctx, l)
		})
	})
	return nil
}

// openNamespace opens the legs of the streams that carry the order's namespace.
func (r *run) openNamespace(ctx context.Context) (string, error) {
	name := strings.TrimSpace(string(r.order.Namespace))
	if err := mongodb.CheckNames([]string{name}); err != nil || strings.Contains(name, ",") {
		return "", refuse(control.Invalid, "name one collection, without a comma, as database.collection; %q is not that", name)
	}
	if err := r.openLegs(ctx); err != nil {
		return "", err
	}
	var carrying []*leg
	for _, l := range r.legs {
		from, err := r.peer.source(ctx, l.topic)
		if err != nil {
			return "", err
		}
		if filterOf(from.Config).Has(mongodb.Namespace(name)) && l.at.Promoted == nil {
			carrying = append(carrying, l)
			r.noteDelay(l)
		}
	}
	if r.legs = carrying; len(carrying) == 0 {
		return "", refuse(control.NotFound, "no stream that a standby follows carries %s", name)
	}
	return name, nil
}

// setQuarantine changes the sinks first, so that none passes over the copy that a release brings.
func (r *run) setQuarantine(ctx context.Context, name string, on bool) error {
	patch := func(values config.Values) config.Values {
		names := slices.DeleteFunc(source.Quarantined.Get(values), func(other string) bool { return other == name })
		if on {
			names = append(names, name)
		}
		slices.Sort(names)
		return config.Values{quarantineKey: strings.Join(names, ",")}
	}
	err := r.eachLeg(func(l *leg) error {
		_, err := r.site.Plane.Patch(ctx, l.sink.Name, patch(l.sink.Config), nil)
		if err == nil {
			_, err = r.site.Plane.Restart(ctx, l.sink.Name, true)
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.eachLeg(func(l *leg) error {
		from, err := r.peer.source(ctx, l.topic)
		if err == nil {
			err = r.peer.call(ctx, http.MethodPatch, "/connectors/"+url.PathEscape(from.Name)+"/config", patch(from.Config), nil)
		}
		if err != nil {
			return err
		}
		return r.watch(ctx, l, nil, func(Part) (bool, error) { return slices.Contains(l.at.Mark.Quarantined, name) == on, nil })
	})
}

package registry

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
)

// sparePrefix and an id name the subject for a schema whose own place is taken.
const sparePrefix = "lifeboat-carried-"

// transfer brings one schema, and all that it refers to, to the target.
type transfer struct {
	origin     Origin
	target     *Client
	referenced map[slot]bool
}

// run puts a schema under the subjects that it has for topic at the origin.
func (t *transfer) run(ctx context.Context, topic string, uses []version) error {
	schema := uses[0]
	present, err := t.prepare(ctx, schema)
	if err != nil {
		return err
	}
	uses = live(uses)
	wanted := where(uses, func(v version) bool { return strings.HasPrefix(v.Subject, topic+"-") })
	if len(wanted) == 0 {
		wanted = uses[:min(1, len(uses))]
	}
	for _, v := range wanted {
		placed, err := t.target.place(ctx, v)
		if err != nil {
			return err
		}
		present = present || placed
	}
	if present {
		return nil
	}
	schema.Subject, schema.Version = fmt.Sprint(sparePrefix, schema.ID), 1
	return t.placeExactly(ctx, schema)
}

// prepare checks v's id in the target and brings over what v refers to.
func (t *transfer) prepare(ctx context.Context, v version) (present bool, err error) {
	held, err := t.target.uses(ctx, v.ID)
	if err != nil {
		return false, err
	}
	if present = len(held) > 0; present {
		if err := t.checkSame(ctx, v, held); err != nil {
			return false, err
		}
	}
	// Equal text means the same only if what it refers to is equal too.
	for _, ref := range v.References {
		if err := t.reference(ctx, v, slot{Subject: ref.Subject, Version: ref.Version}); err != nil {
			return false, err
		}
	}
	return present, nil
}

func (t *transfer) reference(ctx context.Context, from version, place slot) error {
	if t.referenced[place] {
		return nil
	}
	t.referenced[place] = true
	v, found, err := t.origin.at(ctx, place)
	if err != nil {
		return err
	}
	if !found {
		return &fault.Error{
			Code:   "registry.reference_missing",
			Msg:    fmt.Sprintf("schema %d refers to version %d of subject %q, which the source registry no longer has", from.ID, place.Version, place.Subject),
			Remedy: "import that version into the source registry again, then restart the connector",
		}
	}
	if _, err := t.prepare(ctx, v); err != nil {
		return err
	}
	return t.placeExactly(ctx, v)
}

func (t *transfer) placeExactly(ctx context.Context, v version) error {
	placed, err := t.target.place(ctx, v)
	if err != nil || placed {
		return err
	}
	return &fault.Error{
		Code:   "registry.version_conflict",
		Msg:    fmt.Sprintf("schema %d must be version %d of subject %q in the registry at %s, where that has another id", v.ID, v.Version, v.Subject, t.target.address),
		Remedy: freeingRemedy(slotOf(v.SubjectSchema)),
	}
}

// checkSame fails unless held, the target's versions with v's id, have v's schema.
func (t *transfer) checkSame(ctx context.Context, v version, held []version) error {
	if digestOf(held[0].Schema) == digestOf(v.Schema) {
		return nil
	}
	// Another make of registry may have rewritten the text, so let it judge.
	if !held[0].Deleted {
		found, err := t.target.api.LookupSchema(ctx, held[0].Subject, v.Schema)
		if err == nil && found.ID == v.ID {
			return nil
		}
		if err != nil && !rejected(err) {
			return t.target.failed(fmt.Sprintf("look up schema %d", v.ID), err)
		}
	}
	places, err := t.target.api.SchemaVersionsByID(sr.WithParams(ctx, sr.ShowDeleted), v.ID)
	if err != nil {
		return t.target.failed(fmt.Sprintf("list the subjects of schema %d", v.ID), err)
	}
	return &fault.Error{
		Code:   "registry.id_conflict",
		Msg:    fmt.Sprintf("records use schema id %d, which means another schema in the registry at %s", v.ID, t.target.address),
		Remedy: freeingRemedy(places...),
	}
}

func freeingRemedy(places ...slot) string {
	paths := make([]string, len(places))
	for i, place := range places {
		paths[i] = fmt.Sprintf("/subjects/%s/versions/%d", url.PathEscape(place.Subject), place.Version)
	}
	return "if no record on this site needs that other schema, DELETE " + strings.Join(paths, " and ") +
		" there, once plainly and once with ?permanent=true, then restart the connector; otherwise give this site a registry of its own"
}

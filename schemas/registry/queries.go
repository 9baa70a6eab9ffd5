package registry

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/twmb/franz-go/pkg/sr"
)

// onVersion answers about the subject and version in the path.
func onVersion(answer func(*call, version) (any, error)) handler {
	return func(c *call) (any, error) {
		v, err := c.pick(c.visible(c.subjects[c.subject]))
		if err != nil {
			return nil, err
		}
		return answer(c, v)
	}
}

// onID answers about the id in the path. An id outlives a soft delete,
// because records may still use it.
func onID(answer func(*call, version) (any, error)) handler {
	return func(c *call) (any, error) {
		text := chi.URLParam(c.request, "id")
		id, err := strconv.Atoi(text)
		uses := c.uses(id)
		if err != nil || len(uses) == 0 {
			return nil, refuse(codeNoSchema, "Schema %s not found", text)
		}
		return answer(c, uses[0])
	}
}

func showVersion(_ *call, v version) (any, error) { return v, nil }
func showSchema(_ *call, v version) (any, error)  { return v.Schema, nil }
func showText(_ *call, v version) (any, error)    { return bareText(v.Schema.Schema), nil }
func listTypes(*call) (any, error)                { return []sr.SchemaType{sr.TypeAvro}, nil }

func subjectOf(v version) string { return v.Subject }
func numberOf(v version) int     { return v.Version }
func idOf(v version) int         { return v.ID }

func listReferrers(c *call, v version) (any, error) {
	ids := pluck(c.referrers(v), idOf)
	slices.Sort(ids)
	return page(c, slices.Compact(ids))
}

func listSubjectsOfID(c *call, v version) (any, error) {
	subjects := pluck(c.visible(c.uses(v.ID)), subjectOf)
	slices.Sort(subjects)
	return page(c, slices.Compact(subjects))
}

func listVersionsOfID(c *call, v version) (any, error) {
	return page(c, pluck(c.visible(c.uses(v.ID)), func(use version) sr.SubjectVersion {
		return sr.SubjectVersion{Subject: use.Subject, Version: use.Version}
	}))
}

// matching lists the visible versions of the subjects with the query's prefix.
func (c *call) matching() []version {
	prefix := strings.TrimPrefix(c.query.Get("subjectPrefix"), ":*:") // which means "in any context"
	return where(c.visible(c.scope(global)), func(v version) bool { return strings.HasPrefix(v.Subject, prefix) })
}

func listSubjects(c *call) (any, error) {
	subjects := slices.Compact(pluck(c.matching(), subjectOf))
	if c.flag("deletedOnly") {
		subjects = slices.DeleteFunc(subjects, func(subject string) bool { return len(live(c.subjects[subject])) > 0 })
	}
	return page(c, subjects)
}

func listSchemas(c *call) (any, error) {
	versions := c.matching()
	if c.flag("latestOnly") {
		slices.Reverse(versions)
		versions = slices.CompactFunc(versions, func(a, b version) bool { return a.Subject == b.Subject })
		slices.Reverse(versions)
	}
	return page(c, append([]version{}, versions...))
}

func listVersions(c *call) (any, error) {
	versions, err := c.versions()
	if err != nil {
		return nil, err
	}
	return page(c, pluck(versions, numberOf))
}

func lookUp(c *call) (any, error) {
	versions, err := c.versions()
	if err != nil {
		return nil, err
	}
	sought, err := c.submitted()
	if err != nil {
		return nil, err
	}
	if found, ok := lastEqual(versions, sought); ok {
		return found, nil
	}
	return nil, refuse(codeNoSchema, "Schema not found")
}

func lastEqual(versions []version, sought version) (version, bool) {
	for _, v := range slices.Backward(versions) {
		if v.digest == sought.digest {
			return v, true
		}
	}
	return version{}, false
}

package registry

import (
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"
)

const (
	// global stands for the whole registry where a subject is expected.
	global = ""
	// latest stands for a subject's newest version.
	latest = -1

	// An import moves the registry's own ids to the next block, out of the way
	// of those that the other site goes on to assign.
	idBlock = 1_000_000
	// Ids from lastBlock up leave no block above them, and move nothing.
	lastBlock = math.MaxInt32 / idBlock * idBlock
)

// version is one version of a subject.
type version struct {
	sr.SubjectSchema
	Deleted bool `json:"deleted,omitempty"`
	digest  digest
}

// state is what a schema topic amounts to.
type state struct {
	subjects map[string][]version // by rising version, soft-deleted ones too
	ids      map[int][]sr.SubjectVersion
	settings map[recordKey]string
	nextID   int
	// unreadable has the keys whose latest record is damaged.
	unreadable map[recordKey]error
}

func newState() *state {
	return &state{
		subjects:   map[string][]version{},
		ids:        map[int][]sr.SubjectVersion{},
		settings:   map[recordKey]string{},
		unreadable: map[recordKey]error{},
		nextID:     1,
	}
}

func (s *state) apply(c change) {
	subject := c.key.Subject
	switch {
	case c.key.Kind == kindSchema:
		s.remove(subject, c.key.Version)
		if c.value != nil {
			s.add(subject, c.key.Version, c.value)
		}
	case c.value == nil:
		delete(s.settings, c.key)
	case c.key.Kind == kindConfig:
		s.settings[c.key] = c.value.Level
	case c.key.Kind == kindMode:
		s.settings[c.key] = c.value.Mode
	case c.key.Kind == kindNoop:
		s.nextID = max(s.nextID, c.value.NextID)
	case c.key.Kind == kindDeleteSubject:
		for i, v := range s.subjects[subject] {
			s.subjects[subject][i].Deleted = v.Deleted || v.Version <= c.value.Version
		}
	case c.key.Kind == kindClearSubject:
		for _, v := range s.scope(subject) {
			if v.Deleted {
				s.remove(v.Subject, v.Version)
			}
		}
	}
}

func (s *state) search(subject string, number int) (index int, found bool) {
	return slices.BinarySearchFunc(s.subjects[subject], number, func(v version, number int) int { return v.Version - number })
}

func (s *state) add(subject string, number int, value *recordValue) {
	index, _ := s.search(subject, number)
	s.subjects[subject] = slices.Insert(s.subjects[subject], index, version{
		Subject: subject, Version: number, ID: value.ID, Schema: *value.Schema,
		Deleted: value.Deleted,
		digest:  digestOf(*value.Schema),
	})
	s.ids[value.ID] = append(s.ids[value.ID], sr.SubjectVersion{Subject: subject, Version: number})
	if value.ID < lastBlock {
		s.nextID = max(s.nextID, value.ID+1)
	}
}

func (s *state) remove(subject string, number int) {
	index, found := s.search(subject, number)
	if !found {
		return
	}
	id := s.subjects[subject][index].ID
	s.ids[id] = slices.DeleteFunc(s.ids[id], func(at sr.SubjectVersion) bool { return at.Subject == subject && at.Version == number })
	if len(s.ids[id]) == 0 {
		delete(s.ids, id)
	}
	if s.subjects[subject] = slices.Delete(s.subjects[subject], index, index+1); len(s.subjects[subject]) == 0 {
		delete(s.subjects, subject)
	}
}

// at returns a version, soft-deleted or not.
func (s *state) at(subject string, number int) (version, bool) {
	index, found := s.search(subject, number)
	if !found {
		return version{}, false
	}
	return s.subjects[subject][index], true
}

// uses lists the versions that have the schema with this id.
func (s *state) uses(id int) (versions []version) {
	for _, use := range s.ids[id] {
		v, _ := s.at(use.Subject, use.Version)
		versions = append(versions, v)
	}
	return versions
}

// scope copies the versions of a subject, or of all subjects for global.
func (s *state) scope(subject string) (versions []version) {
	if subject != global {
		return slices.Clone(s.subjects[subject])
	}
	for _, name := range slices.Sorted(maps.Keys(s.subjects)) {
		versions = append(versions, s.subjects[name]...)
	}
	return versions
}

// referrers lists the live versions that refer to v.
func (s *state) referrers(v version) []version {
	return where(live(s.scope(global)), func(other version) bool {
		return slices.ContainsFunc(other.References, func(ref sr.SchemaReference) bool {
			return ref.Subject == v.Subject && ref.Version == v.Version
		})
	})
}

func where(versions []version, keep func(version) bool) []version {
	return slices.DeleteFunc(slices.Clone(versions), func(v version) bool { return !keep(v) })
}

func live(versions []version) []version {
	return where(versions, func(v version) bool { return !v.Deleted })
}

// pluck returns one thing of each version. It is never nil, so it is [] in JSON.
func pluck[T any](versions []version, pick func(version) T) []T {
	picked := make([]T, len(versions))
	for i, v := range versions {
		picked[i] = pick(v)
	}
	return picked
}

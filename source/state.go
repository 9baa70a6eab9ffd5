package source

import (
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// state is the part of the source's offset that says which collections DR has,
// and what is being done about the others. It stays small however many there are.
type state struct {
	Patterns mongodb.Patterns     `bson:"patterns"`
	Sweep    *sweep               `bson:"sweep,omitempty"`
	Jobs     []*job               `bson:"jobs,omitempty"`
	Progress schemas.CopyProgress `bson:"progress,omitempty"`
	// Request is the id of the last request that was taken up.
	Request string `bson:"request,omitempty"`

	// Renames are the latest of a sharded cluster.
	Renames []renaming `bson:"renames,omitempty"`
	// DoubtedViews are databases whose views were dropped on DR, and may live on at PROD.
	DoubtedViews []string `bson:"doubtedViews,omitempty"`

	// request says what a verification or a repair is to do.
	request *Request
}

// purpose is why a collection is read.
type purpose string

const (
	forCopy   purpose = ""
	forRepair purpose = "repair"
	forVerify purpose = "verify"
)

// sweep visits collections in UUID order, which a rename does not disturb.
type sweep struct {
	Purpose purpose `bson:"purpose,omitempty"`
	// After is the last collection that was given a job.
	After mongodb.UUID `bson:"after"`
	// Covered is what DR had before the filter was widened.
	Covered *mongodb.Patterns `bson:"covered,omitempty"`
	// Announced says that the records which precede the jobs' have been sent.
	Announced bool `bson:"announced"`
}

// job is the reading of one collection.
type job struct {
	Purpose   purpose           `bson:"purpose,omitempty"`
	Namespace mongodb.Namespace `bson:"ns"`
	UUID      mongodb.UUID      `bson:"uuid"`
	// Begun says that the first piece was sent. From then on a copy takes changes.
	Begun bool `bson:"begun"`
	// Mend and Range say which of the request's ranges a repair is at.
	Mend  int `bson:"mend,omitempty"`
	Range int `bson:"range,omitempty"`
	// Resume is where a new run goes on. It trails `after` if that _id is huge.
	Resume bson.Raw `bson:"after,omitempty"`
	// Read says that all documents were sent, and only the indexes remain.
	Read bool `bson:"read"`
	// Capped is kept because such a collection may have no snapshots.
	Capped bool `bson:"capped,omitempty"`
	// Doubtful says that the collection may be gone, with no event left to say so.
	Doubtful bool `bson:"doubtful,omitempty"`
	// KeyFields is the most fields that a change's document key has had.
	KeyFields int `bson:"keyFields,omitempty"`

	after    bson.Raw
	limit    int
	failures int
}

func decodeState(position schemas.Position) (decoded state, err error) {
	if err = bson.Unmarshal(position.State, &decoded); position.Version > schemas.Version {
		err = fmt.Errorf("it has version %d, from a newer lifeboat", position.Version)
	}
	if err != nil {
		return decoded, unreadableOffset(err)
	}
	for _, j := range decoded.Jobs {
		j.after = j.Resume
	}
	return decoded, nil
}

// busy reports whether any collection is still to be read.
func (s *state) busy() bool { return s.Sweep != nil || len(s.Jobs) > 0 }

// copying reports whether DR is still to get documents other than by changes.
func (s *state) copying() bool {
	return s.Sweep != nil && s.Sweep.Purpose != forVerify ||
		slices.ContainsFunc(s.Jobs, func(j *job) bool { return j.Purpose != forVerify })
}

func (s *state) sweeping(why purpose) bool { return s.Sweep != nil && s.Sweep.Purpose == why }

// endRequestedWork gives up a verification or a repair. Whole copies go on.
func (s *state) endRequestedWork() {
	if !s.sweeping(forCopy) {
		s.Sweep = nil
	}
	s.Jobs = slices.DeleteFunc(s.Jobs, func(j *job) bool { return j.Purpose != forCopy })
}

func (s *state) takeUp(request *Request) {
	s.endRequestedWork()
	s.Request = request.ID
	switch {
	case request.Verify != nil:
		s.Sweep = &sweep{Purpose: forVerify}
	case request.Repair != nil:
		s.Sweep = &sweep{Purpose: forRepair}
	}
}

// refilter plans the copy of what new patterns add.
func (s *state) refilter(patterns mongodb.Patterns) {
	earlier, filter := s.Patterns, patterns.Compile()
	s.Patterns = patterns
	s.endRequestedWork()
	s.Jobs = slices.DeleteFunc(s.Jobs, func(j *job) bool { return !filter.Has(j.Namespace) })
	switch {
	case patterns.Within(earlier):
	case s.Sweep != nil:
		// Two filters and two cursors would be needed to say what DR has.
		s.Sweep, s.Jobs = &sweep{}, nil
	default:
		s.Sweep = &sweep{Covered: &earlier}
	}
}

package sink

import (
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// style is how far a plan may depart from the stream's order and spelling.
type style int

const (
	// grouped keeps the order of each document's writes only, and uses one $set for several
	// updates where that gives the same bytes. It can trip over a unique index.
	grouped style = iota
	// ordered keeps the order of each collection's writes.
	ordered
	// singly is ordered with a command for each write, to find the one that fails.
	// It sends the server's own diffs.
	singly
	// repeated is ordered, with the server's own diffs: unlike $set, they can be
	// applied to a document that is already further on.
	repeated
)

// lookup gives a namespace's collection, or nil to leave its records out.
// Lenient says that documents may be missing there, or stale.
type lookup func(mongodb.Namespace) (entry *collection, lenient bool, err error)

// planner turns records into commands. A plan is good until the next is made,
// which uses its memory again.
type planner struct {
	abilities
	// repairing says that a document on DR may have a stale shard key.
	repairing bool

	style    style
	lanes    map[mongodb.Namespace]*lane
	commands []*command
	used     [][]byte
	spare    [][]byte
	key      []byte
	// record is the one that is being planned.
	record schemas.Record
}

// lane is one collection's part of a plan. Its writes go in waves: a wave runs
// its shapes in their order, and ends where that would reorder one document's writes.
type lane struct {
	target  *collection
	lenient bool
	wave    [shapeCount][]*command
	last    shape
	// touched has the wave's _ids, and says whether each was last deleted.
	touched map[string]bool
	// hasDeletes is false when no record deletes, so that no _id needs tracking.
	hasDeletes bool
	combiner   combiner
}

func (p *planner) plan(records []schemas.Record, style style, find lookup) (commands []*command, writes int64, err error) {
	p.style, p.commands, p.lanes = style, nil, map[mongodb.Namespace]*lane{}
	const mostSpare = 16
	p.spare = append(p.spare, p.used...)
	p.spare, p.used = p.spare[:min(len(p.spare), mostSpare)], nil
	var lanes []*lane
	for i := range records {
		record := &records[i]
		if !record.Kind.IsWrite() && record.Kind != schemas.Range {
			continue
		}
		l := p.lanes[record.Namespace]
		if l == nil {
			l = &lane{}
			if l.target, l.lenient, err = find(record.Namespace); err != nil {
				return nil, 0, err
			}
			p.lanes[record.Namespace], lanes = l, append(lanes, l)
		}
		l.hasDeletes = l.hasDeletes || record.Kind == schemas.Delete
	}
	for i := range records {
		record := &records[i]
		p.record = *record
		switch l := p.lanes[record.Namespace]; {
		case l == nil || l.target == nil:
		case record.Kind == schemas.Range:
			err = p.addRange(l, record)
		case record.Kind.IsWrite():
			writes++
			err = p.addWrite(l, record)
		}
		if err != nil {
			return nil, 0, err
		}
	}
	for _, l := range lanes {
		p.endWave(l)
	}
	return p.commands, writes, nil
}

// addCombined puts the updates that the lane holds back into its wave.
func (p *planner) addCombined(l *lane) {
	for _, set := range l.combiner.take() {
		c := p.command(l, updates, len(set.id.Value)+len(set.fields))
		c.next(bson.TypeEmbeddedDocument, set.id)
		c.Body = set.appendTo(c.Body)
	}
}

func (p *planner) endWave(l *lane) {
	p.addCombined(l)
	for shape, commands := range l.wave {
		for _, c := range commands {
			c.Seal()
			p.commands = append(p.commands, c)
			if cap(c.Body) <= mongodb.WriteBytes {
				p.used = append(p.used, c.Body[:0])
			}
		}
		l.wave[shape] = nil
	}
	clear(l.touched)
}

// command gives the command that the lane's next statement of a shape goes into.
func (p *planner) command(l *lane, shape shape, size int) *command {
	if p.style == singly || p.style != grouped && shape != l.last {
		p.endWave(l)
	}
	l.last = shape
	if open := l.wave[shape]; len(open) > 0 && open[len(open)-1].HasRoom(size) {
		return open[len(open)-1]
	}
	var buffer []byte
	if n := len(p.spare); n > 0 {
		buffer, p.spare = p.spare[n-1], p.spare[:n-1]
	}
	// DR may have evicted or expired a document by itself, ahead of PROD's delete.
	c := &command{target: l.target, shape: shape, lenient: l.lenient || (l.target.Capped || l.target.Expired) && shape != inserts && shape != updates}
	c.abilities, c.firstSeq = p.abilities, p.record.Seq
	c.begin(buffer)
	l.wave[shape] = append(l.wave[shape], c)
	return c
}

func (p *planner) addWrite(l *lane, record *schemas.Record) error {
	id := mongodb.ID(record.Key)
	if id.IsZero() || record.Kind != schemas.Delete && !isDocument(record.Body) {
		return damaged(record, schemas.ErrMalformed)
	}
	first := p.track(l, id, record.Kind == schemas.Delete)
	if done, err := p.addSharded(l, record); done {
		return err
	}
	switch record.Kind {
	case schemas.Insert:
		if l.lenient && p.style != grouped && !l.target.direct() {
			return p.addUpdate(l, id, schemas.Insert, record.Body)
		}
		return p.addInsert(l, id, record.Body)
	case schemas.Delete:
		shape := lateDeletes
		if first {
			// Going first frees its unique keys for the wave's other writes.
			shape = earlyDeletes
		}
		p.addDelete(l, id, shape)
		return nil
	}
	err := p.addUpdate(l, id, record.Kind, record.Body)
	if l.hasDeletes && respells(record, id) {
		// The document's next write has another key, and must still come after this one.
		p.endWave(l)
	}
	return err
}

// respells reports whether a write gives its document an equal _id of another type.
func respells(record *schemas.Record, id bson.RawValue) bool {
	if record.Kind == schemas.Update {
		return !bson.Raw(record.Body).Lookup("diff", "u", "_id").IsZero() || !bson.Raw(record.Body).Lookup("diff", "s_id").IsZero()
	}
	return !mongodb.ID(record.Body).Equal(id)
}

// track ends the wave before a write to an _id that it has deleted, and reports
// whether this is the wave's first write to the _id.
func (p *planner) track(l *lane, id bson.RawValue, deleting bool) (first bool) {
	if p.style != grouped || !l.hasDeletes {
		return false
	}
	if l.touched == nil {
		l.touched = map[string]bool{}
	}
	p.key = mongodb.AppendSpelling(p.key[:0], id)
	deleted, seen := l.touched[string(p.key)]
	if deleted {
		p.endWave(l)
	}
	if !seen || deleted || deleting {
		l.touched[string(p.key)] = deleting
	}
	// Where a miss is accepted, it could hide an _id that is equal but spelled otherwise.
	return (!seen || deleted) && !l.lenient
}

func (p *planner) addDelete(l *lane, id bson.RawValue, shape shape) {
	if l.target.direct() {
		// A pen takes no $in.
		c := p.command(l, deletes, len(id.Value))
		c.next(bson.TypeEmbeddedDocument, id)
		query := bsoncore.BuildDocument(nil, mongodb.AppendField(nil, "_id", id))
		c.Body = bsoncore.BuildDocument(c.Body, bsoncore.AppendDocumentElement(nil, "q", query), bsoncore.AppendInt32Element(nil, "limit", 1))
		return
	}
	c := p.command(l, shape, len(id.Value))
	c.next(id.Type, id)
	c.Body = append(c.Body, id.Value...)
}

func (p *planner) addInsert(l *lane, id bson.RawValue, document bson.Raw) error {
	if err := p.checkTimestamps(l, document); err != nil {
		return err
	}
	c := p.command(l, inserts, len(document))
	c.next(bson.TypeEmbeddedDocument, id)
	c.Body = append(c.Body, document...)
	return nil
}

func (p *planner) addUpdate(l *lane, id bson.RawValue, kind schemas.Kind, body bson.Raw) error {
	if kind != schemas.Update {
		if err := p.checkTimestamps(l, body); err != nil {
			return err
		}
	}
	plain := p.style == grouped && !p.sharded && !l.lenient && !l.target.direct() && !l.target.Target.IsBuckets()
	if plain && kind == schemas.Update && l.combiner.add(id, body) {
		return nil
	}
	p.addCombined(l)
	c := p.command(l, updates, len(id.Value)+len(body))
	c.next(bson.TypeEmbeddedDocument, id)
	if p.style == singly {
		c.lone = &schemas.Record{Kind: kind, Body: body}
	}
	start, statement := bsoncore.ReserveLength(c.Body)
	query, statement := bsoncore.AppendDocumentElementStart(statement, "q")
	statement = mongodb.EndDocument(p.appendShardKey(mongodb.AppendField(statement, "_id", id), l), query)
	switch kind {
	case schemas.Update:
		statement = appendDiff(statement, body, p.style <= ordered && !l.target.Target.IsBuckets())
	case schemas.Insert:
		statement = bsoncore.AppendBooleanElement(statement, "upsert", true)
		fallthrough
	default:
		statement = mongodb.AppendReplacement(statement, body)
	}
	c.Body = mongodb.EndDocument(statement, start)
	return nil
}

// addRange makes a range of _ids hold the record's documents and no others.
func (p *planner) addRange(l *lane, record *schemas.Record) error {
	bounds, documents, err := schemas.SplitRange(record.Body)
	if err != nil {
		return damaged(record, err)
	}
	statement, err := bson.Marshal(bson.D{{Key: "q", Value: bounds.Query()}, {Key: "limit", Value: 0}})
	if err != nil {
		return damaged(record, err)
	}
	p.endWave(l)
	c := p.command(l, deletes, len(statement))
	c.next(bson.TypeEmbeddedDocument, bson.RawValue{})
	c.Body, c.lenient = append(c.Body, statement...), true
	p.endWave(l)
	size := 0
	for document := range mongodb.Documents(documents) {
		size += len(document)
		if err := p.addInsert(l, mongodb.ID(document), document); err != nil {
			return err
		}
	}
	if size != len(documents) {
		return damaged(record, schemas.ErrMalformed)
	}
	p.endWave(l)
	return nil
}

func isDocument(body []byte) bool {
	for document := range mongodb.Documents(body) {
		return len(document) == len(body) && body[len(body)-1] == 0
	}
	return false
}

func (p *planner) checkTimestamps(l *lane, document bson.Raw) error {
	if p.keepsEmptyTimestamps {
		return nil
	}
	for name, value := range mongodb.Fields(document) {
		if value.Type == bson.TypeTimestamp && mongodb.TimeOf(value) == 0 && string(name) != "_id" {
			return refused(l.target.ID.Namespace, fmt.Sprintf("to keep the Timestamp(0, 0) in field %q of _id %s", name, mongodb.ShowID(mongodb.ID(document))),
				fmt.Errorf("it lacks bypassEmptyTsReplacement, which the latest patch of each release has"))
		}
	}
	return nil
}

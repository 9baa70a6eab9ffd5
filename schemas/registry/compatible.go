package registry

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hamba/avro/v2"
)

const (
	// maxSteps bounds the work of comparing two schemas.
	maxSteps    = 5_000_000
	maxProblems = 20
)

// promotions lists, by the writer's type, the other types that can read it.
var promotions = map[avro.Type][]avro.Type{
	avro.Int:    {avro.Long, avro.Float, avro.Double},
	avro.Long:   {avro.Float, avro.Double},
	avro.Float:  {avro.Double},
	avro.String: {avro.Bytes},
	avro.Bytes:  {avro.String},
}

// Compatible returns nil if data written with the writer schema can be read
// with the reader schema, and otherwise an error that names the fields at fault.
func Compatible(reader, writer string) error {
	r, err := parse(reader)
	if err == nil {
		err = checkDefaults(r)
	}
	if err != nil {
		return fmt.Errorf("the reader's schema is not valid: %w", err)
	}
	w, err := parse(writer)
	if err != nil {
		return fmt.Errorf("the writer's schema is not valid: %w", err)
	}
	if problems := compare(r, w); len(problems) > 0 {
		return errors.New(strings.Join(problems, "; "))
	}
	return nil
}

type recordPair struct{ reader, writer *avro.RecordSchema }

// comparison applies Avro's rules of schema resolution. Each pair of records
// is queued once, so recursive and much-shared types cost no more than others.
type comparison struct {
	seen     map[recordPair]bool
	queue    []recordPair
	steps    int
	problems []string
}

// compare lists why reader cannot read what writer wrote.
func compare(reader, writer avro.Schema) []string {
	c := comparison{seen: map[recordPair]bool{}}
	c.types("the top level", reader, writer)
	for i := 0; i < len(c.queue) && c.spend(1); i++ {
		c.records(c.queue[i])
	}
	if c.steps > maxSteps {
		return []string{fmt.Sprintf("the schemas take more than %d steps to compare: use smaller unions", maxSteps)}
	}
	return c.problems
}

// spend counts work, and reports whether to go on.
func (c *comparison) spend(steps int) bool {
	c.steps += steps
	return c.steps <= maxSteps && len(c.problems) < maxProblems
}

func (c *comparison) report(where, format string, args ...any) {
	if len(c.problems) < maxProblems {
		c.problems = append(c.problems, where+": "+fmt.Sprintf(format, args...))
	}
}

func (c *comparison) types(where string, reader, writer avro.Schema) {
	for _, written := range branches(writer) {
		written = definition(written)
		if read := c.choose(reader, written); read != nil {
			c.contents(where, read, written)
		} else {
			c.report(where, "the writer's %s cannot be read as %s", describe(written), describe(reader))
		}
	}
}

// choose picks the branch of reader that reads written: the same type if
// there is one, or else the first that it resolves to.
func (c *comparison) choose(reader, written avro.Schema) (chosen avro.Schema) {
	writtenName, _ := written.(avro.NamedSchema)
	for _, branch := range branches(reader) {
		if !c.spend(1) {
			break
		}
		branch = definition(branch)
		resolves := slices.Contains(promotions[written.Type()], branch.Type())
		if branch.Type() == written.Type() {
			name, named := branch.(avro.NamedSchema)
			if !named || name.FullName() == writtenName.FullName() {
				return branch
			}
			c.spend(len(name.Aliases()))
			resolves = name.Name() == writtenName.Name() || slices.Contains(name.Aliases(), writtenName.FullName())
		}
		if resolves && chosen == nil {
			chosen = branch
		}
	}
	return chosen
}

// contents compares the insides of two types that choose has matched.
func (c *comparison) contents(where string, reader, writer avro.Schema) {
	switch r := reader.(type) {
	case *avro.ArraySchema:
		c.types(where, r.Items(), writer.(*avro.ArraySchema).Items())
	case *avro.MapSchema:
		c.types(where, r.Values(), writer.(*avro.MapSchema).Values())
	case *avro.EnumSchema:
		c.enums(where, r, writer.(*avro.EnumSchema))
	case *avro.FixedSchema:
		if size := writer.(*avro.FixedSchema).Size(); size != r.Size() {
			c.report(where, "the writer's %s has %d bytes and the reader's %d", describe(writer), size, r.Size())
		}
	case *avro.RecordSchema:
		if pair := (recordPair{r, writer.(*avro.RecordSchema)}); !c.seen[pair] {
			c.seen[pair] = true
			c.queue = append(c.queue, pair)
		}
	}
	if r, w := decimal(reader), decimal(writer); r != nil && w != nil && (r.Scale() != w.Scale() || r.Precision() < w.Precision()) {
		c.report(where, "the writer's decimal(%d,%d) cannot be read as decimal(%d,%d)", w.Precision(), w.Scale(), r.Precision(), r.Scale())
	}
}

func (c *comparison) enums(where string, reader, writer *avro.EnumSchema) {
	if reader.HasDefault() || !c.spend(len(reader.Symbols())+len(writer.Symbols())) {
		return
	}
	known := map[string]bool{}
	for _, symbol := range reader.Symbols() {
		known[symbol] = true
	}
	for _, symbol := range writer.Symbols() {
		if !known[symbol] {
			c.report(where, "the reader's %s lacks the symbol %s and has no default", describe(reader), symbol)
		}
	}
}

func (c *comparison) records(pair recordPair) {
	written := map[string]*avro.Field{}
	for _, field := range pair.writer.Fields() {
		written[field.Name()] = field
	}
	c.spend(len(written))
	for _, field := range pair.reader.Fields() {
		if !c.spend(1 + len(field.Aliases())) {
			return
		}
		match := written[field.Name()]
		for _, alias := range field.Aliases() {
			if match == nil {
				match = written[alias]
			}
		}
		where := `field "` + field.Name() + `" of ` + pair.reader.FullName()
		if match != nil {
			c.types(where, field.Type(), match.Type())
		} else if _, ok := defaultOf(field); !ok {
			c.report(where, "the writer lacks it and the reader has no default for it")
		}
	}
}

func decimal(schema avro.Schema) (found *avro.DecimalLogicalSchema) {
	if typed, ok := schema.(avro.LogicalTypeSchema); ok {
		found, _ = typed.Logical().(*avro.DecimalLogicalSchema)
	}
	return found
}

func describe(schema avro.Schema) string {
	switch s := definition(schema).(type) {
	case avro.NamedSchema:
		return string(s.Type()) + " " + s.FullName()
	case *avro.UnionSchema:
		return "any branch of the reader's union"
	default:
		return string(s.Type())
	}
}

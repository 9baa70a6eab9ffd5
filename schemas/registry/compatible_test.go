package registry

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
)

func enum(symbols string) string { return `{"type":"enum","name":"E","symbols":` + symbols + `}` }

func TestCompatibleFollowsAvroResolution(t *testing.T) {
	decimal := `{"type":"bytes","logicalType":"decimal","precision":9,"scale":%d}`
	for _, c := range []struct{ reader, writer, problem string }{
		{`"long"`, `"int"`, ""},
		{`"int"`, `"long"`, "long cannot be read as int"},
		{`"bytes"`, `"string"`, ""},
		{`["null","double"]`, `"int"`, ""},
		{`"int"`, `["null","int"]`, "null cannot be read as int"},
		{`["null","int"]`, `["int","string"]`, "string cannot be read"},
		{`{"type":"array","items":"int"}`, `{"type":"array","items":"string"}`, "string cannot be read as int"},
		{`{"type":"map","values":"long"}`, `{"type":"map","values":"int"}`, ""},
		{enum(`["A"]`), enum(`["A","B"]`), "lacks the symbol B"},
		{enum(`["A"],"default":"A"`), enum(`["A","B"]`), ""},
		{`{"type":"fixed","name":"F","size":4}`, `{"type":"fixed","name":"F","size":8}`, "has 8 bytes"},
		{fmt.Sprintf(decimal, 2), fmt.Sprintf(decimal, 3), "decimal(9,3)"},
		{optional, order, ""},
		{order, required, ""},
		{required, order, `field "note" of Order`},
		{record("Order", field("n", `["null","int"],"default":null`)), order, ""},
		{record("Order", field("key", `"int","aliases":["id"]`)), order, ""},
		{record("Sale", idField), order, "record Order cannot be read as record Sale"},
		{`{"type":"record","name":"Sale","aliases":["Order"],"fields":[]}`, order, ""},
	} {
		// The nested form also shows that the message names the field.
		for where, wrap := range map[string]func(string) string{
			"":        func(schema string) string { return schema },
			`field "`: func(schema string) string { return record("Outer", field("inner", schema)) },
		} {
			err := Compatible(wrap(c.reader), wrap(c.writer))
			if c.problem == "" {
				require.NoError(t, err, "%+v", c)
			} else {
				require.ErrorContains(t, err, c.problem)
				require.ErrorContains(t, err, where)
			}
		}
	}
}

func TestInvalidSchemasAreRefused(t *testing.T) {
	for schema, problem := range map[string]string{
		`{`:            "not JSON",
		`"int" "long"`: "followed by other text",
		`null`:         "not a type",
		`"Missing"`:    "unknown type",
		record("R", field("n", `"int","default":"one"`)):    `default of field "n"`,
		record(strings.Repeat("n", maxNameBytes+1)):         "longer than the limit",
		strings.Repeat("[", 300) + strings.Repeat("]", 300): "nests deeper",
		`"int"` + strings.Repeat(" ", maxSchemaBytes):       "the limit is",
	} {
		require.ErrorContains(t, Compatible(schema, `"int"`), problem)
	}
}

func TestAnAddedFieldNeedsADefaultThatCanBeRead(t *testing.T) {
	for kind, defaults := range map[string][2]string{
		`"int"`: {`-2147483648`, `2147483648`}, `"long"`: {`9223372036854775807`, `1.5`}, enum(`["A"]`): {`"A"`, `"B"`},
		`{"type":"array","items":"int"}`: {`[1]`, `[1,"x"]`}, `{"type":"map","values":["null","int"]}`: {`{"a":null}`, `{"a":true}`},
		record("In", idField): {`{"id":1}`, `{}`},
	} {
		require.NoError(t, Compatible(record("R", field("n", kind+`,"default":`+defaults[0])), record("R")), kind)
		require.ErrorContains(t, Compatible(record("R", field("n", kind+`,"default":`+defaults[1])), record("R")), `field "n"`, kind)
	}
	nested := strings.Repeat(`{"n":`, 90) + "1" + strings.Repeat("}", 90)
	twoWays := record("A", field("n", `["A",`+record("B", field("n", `["A","B"]`))+`],"default":`+nested))
	require.ErrorContains(t, Compatible(twoWays, twoWays), "steps to check")
}

// Each of these would take a naive parser or checker forever, or all memory.
func TestCostlySchemasFinish(t *testing.T) {
	doubling := record("R0")
	for i := 1; i < 60; i++ {
		doubling = record(fmt.Sprint("R", i), field("a", doubling+`,"default":{}`), field("b", fmt.Sprintf(`"R%d","default":{}`, i-1)))
	}
	for _, schema := range []string{
		doubling,
		record("List", field("next", `["null","List"]`)),
		record("Loop", field("self", `"Loop","default":{}`)),
		record("Loop", field("self", `"Loop","Default":{}`)),
		record("Big", field("f", `{"type":"fixed","name":"F","size":900000000000},"default":""`)),
	} {
		require.NoError(t, Compatible(schema, schema))
	}
	var types []string
	for i := range 4000 {
		types = append(types, record(fmt.Sprint("R", i)))
	}
	wide := "[" + strings.Join(types, ",") + "]"
	require.ErrorContains(t, Compatible(wide, wide), "steps to compare")
}

func FuzzValidSchemaReadsItself(f *testing.F) {
	for _, seed := range []string{optional, enum(`["A"]`), record("L", field("n", `["null","L"],"default":null`)), `{"type":"map","values":[]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		digestOf(sr.Schema{Schema: text})
		if schema, err := parse(text); err == nil && checkDefaults(schema) == nil {
			require.NoError(t, Compatible(text, text))
		}
	})
}

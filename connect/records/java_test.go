package records

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/test/servers"
)

const kafkaConnect = "org.apache.kafka.connect."

// javaCase is a record that is read and transformed under In, and written under Out.
type javaCase struct {
	name               string
	In, Out            config.Values
	Key, Value, Header []byte
}

type outcome struct {
	Topic, Failure string
	Key, Value     []byte
	Headers        []kafka.Header
}

func (o outcome) String() string {
	if o.Failure != "" {
		return "fails"
	}
	return fmt.Sprintf("topic %s key %s value %s (null %t) headers %q", o.Topic, o.Key, o.Value, o.Value == nil, o.Headers)
}

func formats(class string, options ...string) config.Values {
	values := config.Values{
		"key.converter": kafkaConnect + "json.JsonConverter", "key.converter.schemas.enable": "false",
		"value.converter": kafkaConnect + class,
	}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		values["value.converter."+name] = value
	}
	return values
}

func withTransform(values config.Values, spec string) config.Values {
	parts := strings.Split(spec, ";")
	values["transforms"], values["transforms.t.type"] = "t", kafkaConnect+"transforms."+parts[0]
	for _, option := range parts[1:] {
		switch name, value, _ := strings.Cut(option, "="); {
		case name == "p.type":
			values["predicates"], values["transforms.t.predicate"] = "p", "p"
			values["predicates.p.type"] = kafkaConnect + "transforms.predicates." + value
		case strings.HasPrefix(name, "p."):
			values["predicates."+name] = value
		default:
			values["transforms.t."+name] = value
		}
	}
	return values
}

func javaCases() (cases []javaCase) {
	const jsonClass, stringClass = "json.JsonConverter", "storage.StringConverter"
	add := func(name string, in, out config.Values, value, header string) {
		c := javaCase{fmt.Sprintf("%s on %.40q", name, value), in, out, []byte(`{"id":1}`), []byte(value), []byte(header)}
		if value == "" {
			c.Value = nil
		}
		cases = append(cases, c)
	}
	for i, inputs := range [][]string{plainInputs, schemaInputs} {
		envelope := fmt.Sprint("schemas.enable=", i == 1)
		for _, input := range inputs {
			for _, spec := range transformCases {
				add(spec, withTransform(formats(jsonClass, envelope), spec), formats(jsonClass), input, "v")
			}
			add("to text", formats(jsonClass, envelope), formats(stringClass), input, "v")
			add("to plain", formats(jsonClass, envelope, "replace.null.with.default=false"),
				formats(jsonClass, "schemas.enable=false", "decimal.format=numeric", "replace.null.with.default=false"), input, "v")
		}
	}
	for _, header := range headerCases {
		add("header "+header, formats(stringClass), formats(stringClass), "", header)
	}
	for _, class := range []string{"ByteArray", "Boolean", "Short", "Integer", "Long", "Float", "Double"} {
		for _, input := range binaryCases {
			own := formats("converters." + class + "Converter")
			add(class+" to JSON", own, formats(jsonClass), input, "v")
			add(class, own, own, input, "v")
		}
	}
	return cases
}

func (c javaCase) run(t *testing.T) outcome {
	in, err := newPipeline(c.In)
	if err != nil {
		return outcome{Failure: err.Error()}
	}
	out, err := newPipeline(c.Out)
	require.NoError(t, err)
	raw := kafka.Record{Key: c.Key, Value: c.Value, Time: time.UnixMilli(1703980799123), Headers: []kafka.Header{{Key: []byte("h"), Value: c.Header}}}
	record, failure := in.decode(t.Context(), data.Origin{Topic: "shop.orders", Partition: 3, Offset: 42}, raw)
	keep := false
	if failure == nil {
		keep, failure = in.transform(&record)
	}
	if keep {
		raw, failure = out.encode(t.Context(), record)
	}
	switch {
	case failure != nil:
		return outcome{Failure: failure.Error()}
	case !keep:
		return outcome{}
	}
	return outcome{Topic: record.Topic, Key: raw.Key, Value: raw.Value, Headers: raw.Headers}
}

// passesHere are Java's failures that lifeboat does not copy: MaskField and
// TimestampConverter let null pass, and SetSchemaMetadata takes any schema.
var passesHere = regexp.MustCompile(`\[mask fields\], found: null|Cannot list fields on non-struct type|Schema\{STRUCT\} does not correspond`)

func TestSameBytesAsJava(t *testing.T) {
	cases, dir := javaCases(), t.TempDir()
	questions, answers := filepath.Join(dir, "cases.json"), filepath.Join(dir, "outcomes.json")
	text, err := json.Marshal(cases)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(questions, text, 0o600))
	require.NoError(t, servers.RunWithConnect(t.Context(), "testdata/Oracle.java", questions, answers))
	text, err = os.ReadFile(answers)
	require.NoError(t, err)
	var outcomes []outcome
	require.NoError(t, json.Unmarshal(text, &outcomes))
	require.Len(t, outcomes, len(cases))
	refused := 0
	for i, c := range cases {
		java, ours := outcomes[i], c.run(t)
		if java.String() != ours.String() && (ours.Failure != "" || !passesHere.MatchString(java.Failure)) {
			t.Errorf("%s\njava: %s %s\nours: %s %s", c.name, java, java.Failure, ours, ours.Failure)
		}
		if java.Failure != "" {
			refused++
		}
	}
	t.Logf("%d cases, of which Java refuses %d", len(cases), refused)
	require.Less(t, refused, len(cases)/2, "most cases must compare bytes")
}

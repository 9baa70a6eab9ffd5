package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
)

var (
	targetType = plugin.Choice("target.type", "string", "unix", "Date", "Time", "Timestamp").Required().Doc("string, unix, Date, Time or Timestamp.")
	timeField  = config.String("field").Doc("The field to convert. Blank means the whole value.")
	timeFormat = config.String("format").Doc("The Java date pattern for reading or writing text, in UTC.")
	precision  = plugin.Choice("unix.precision", "seconds", "milliseconds", "microseconds", "nanoseconds").Default("milliseconds").
			Doc("The unit of unix times: seconds, milliseconds, microseconds or nanoseconds.")

	units       = map[string]time.Duration{"seconds": time.Second, "milliseconds": time.Millisecond, "microseconds": time.Microsecond, "nanoseconds": 1}
	timeSchemas = map[string]*data.Schema{
		"string": {Type: data.TypeString}, "unix": {Type: data.TypeInt64}, "date": data.Logical(data.DateName, false),
		"time": data.Logical(data.TimeName, false), "timestamp": data.Logical(data.TimestampName, false),
	}
)

type timeConverter struct {
	target  string
	pattern datePattern
	unit    time.Duration
}

func newTimestampConverter(options config.Values) (_ edit, err error) {
	c := timeConverter{target: strings.ToLower(targetType.Get(options)), unit: units[strings.ToLower(precision.Get(options))]}
	if c.pattern, err = parseDatePattern(timeFormat.Get(options)); err != nil {
		return nil, err
	}
	if c.target == "string" && c.pattern == nil {
		return nil, errors.New("target.type string needs a format")
	}
	field, orDefault := timeField.Get(options), nullToDefault.Get(options)
	return func(_ *data.Record, in data.Typed) (data.Typed, error) {
		switch {
		case field == "":
			return c.convert(in)
		case in.Value == nil && in.Schema != nil:
			return data.Typed{Schema: c.schemaWith(*in.Schema, field)}, nil
		case in.Value == nil:
			return in, nil
		}
		return rewrite(in, []string{field}, orDefault, func(old column) (data.Typed, error) { return c.convert(old.Typed) })
	}, nil
}

func (c timeConverter) schemaFor(old *data.Schema) *data.Schema {
	if old == nil {
		return nil
	}
	schema := *timeSchemas[c.target]
	schema.Optional = old.Optional
	return &schema
}

func (c timeConverter) schemaWith(parent data.Schema, field string) *data.Schema {
	parent.Fields = slices.Clone(parent.Fields)
	if i := parent.Index(field); i >= 0 {
		parent.Fields[i].Schema = c.schemaFor(parent.Fields[i].Schema)
	}
	return &parent
}

func (c timeConverter) convert(in data.Typed) (out data.Typed, err error) {
	out.Schema = c.schemaFor(in.Schema)
	if in.Value == nil {
		return out, nil
	}
	t, err := c.read(in.Value)
	out.Value = c.write(t)
	return out, err
}

func (c timeConverter) read(value any) (time.Time, error) {
	switch v := value.(type) {
	case time.Time:
		return v, nil
	case int64:
		if c.unit == time.Second {
			return time.Unix(v, 0), nil
		}
		return time.UnixMilli(v / int64(time.Millisecond/c.unit)), nil
	case string:
		unreadable := func(p datePart) bool { return p.letter != 0 && strings.IndexByte(readableLetters, p.letter) < 0 }
		if c.pattern == nil || slices.ContainsFunc(c.pattern, unreadable) {
			return time.Time{}, errors.New("reading text needs a format, with no letters but " + readableLetters)
		}
		return c.pattern.parse(v)
	}
	return time.Time{}, fmt.Errorf("a %T is not a time", value)
}

func (c timeConverter) write(t time.Time) any {
	day := t.Truncate(24 * time.Hour)
	switch {
	case c.target == "string":
		return c.pattern.format(t)
	case c.target == "unix" && c.unit == time.Second:
		return t.UnixMilli() / 1000
	case c.target == "unix":
		return t.UnixMilli() * int64(time.Millisecond/c.unit)
	case c.target == "date":
		return day
	case c.target == "time":
		return time.UnixMilli(t.Sub(day).Milliseconds())
	}
	return t
}

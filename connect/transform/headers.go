package transform

import (
	"errors"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
)

var (
	headerNames   = config.List("headers").Required().Doc("The names of the headers.")
	operation     = plugin.Choice("operation", "move", "copy").Required().Doc("Whether to move or copy the fields.")
	headerName    = config.String("header").Required().Doc("The name of the header.")
	headerLiteral = config.String("value.literal").Required().Doc("The value of the header.")
)

func newHeaderFrom(options config.Values) (edit, error) {
	fields, headers, orDefault := fieldNames.Get(options), headerNames.Get(options), nullToDefault.Get(options)
	if len(fields) != len(headers) {
		return nil, errors.New("fields and headers must be lists of the same length")
	}
	move := strings.EqualFold(operation.Get(options), "move")
	return func(r *data.Record, in data.Typed) (data.Typed, error) {
		picked, rest, err := pick(in, fields, orDefault)
		if err != nil {
			return in, err
		}
		for i, c := range picked {
			r.Headers = append(slices.Clip(r.Headers), data.Header{Name: headers[i], Typed: c.Typed})
		}
		switch {
		case in.Schema == nil && move:
			return data.Typed{Value: hashCopy(in).Without(fields)}, nil
		case in.Schema == nil:
			return data.Typed{Value: hashCopy(in)}, nil
		case move:
			return assemble(basics(in.Schema), nil, rest)
		}
		return in, nil
	}, nil
}

func newInsertHeader(options config.Values) (Transform, error) {
	header := data.Header{Name: headerName.Get(options), Typed: data.Infer(headerLiteral.Get(options))}
	return func(r *data.Record) (bool, error) {
		r.Headers = append(slices.Clip(r.Headers), header)
		return true, nil
	}, nil
}

func newDropHeaders(options config.Values) (Transform, error) {
	names := headerNames.Get(options)
	return func(r *data.Record) (bool, error) {
		r.Headers = slices.DeleteFunc(slices.Clone(r.Headers), func(h data.Header) bool { return slices.Contains(names, h.Name) })
		return true, nil
	}, nil
}

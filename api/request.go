package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lifeboat-dr/lifeboat/api/access"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

func maxBody(r *http.Request) int64 {
	if r.URL.Path == heartbeat.Path && visitorOf(r).May(access.Worker) {
		return 16 << 20 // the progress of all of a worker's tasks
	}
	return 1 << 20
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, problem(http.StatusRequestEntityTooLarge, "the body may be at most %d bytes", tooLarge.Limit)
	}
	if err != nil {
		return nil, problem(http.StatusBadRequest, "cannot read the body: %v", err)
	}
	return body, nil
}

// decode reads a JSON body, whatever its Content-Type says, since curl's default is wrong.
func decode(r *http.Request, into any) error {
	body, err := readBody(r)
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	switch {
	case err != nil:
		return err
	case !utf8.Valid(body):
		return problem(http.StatusBadRequest, "the body must be in UTF-8")
	case !bytes.HasPrefix(body, []byte("{")):
		return problem(http.StatusBadRequest, "the body must be a JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(into); err == nil && decoder.InputOffset() < int64(len(body)) {
		err = errors.New("text follows the object")
	}
	if err != nil {
		return problem(http.StatusBadRequest, "the body is not valid: %s", explain(err))
	}
	return nil
}

// explain words a decoding error without Go's type names.
func explain(err error) string {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return cmp.Or(mismatch.Field, "it") + " cannot be a JSON " + mismatch.Value
	}
	return strings.TrimPrefix(err.Error(), "json: ")
}

// sentConfig is a configuration as clients write it: numbers and booleans count as text.
type sentConfig struct {
	values config.Values
	nulls  []string
}

// UnmarshalJSON refuses a key that is given twice, since one value would be lost.
func (c *sentConfig) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return errors.New("config must be an object")
	}
	c.values = config.Values{}
	nulls := map[string]bool{}
	for decoder.More() {
		// The caller has checked the syntax, so these cannot fail.
		token, _ := decoder.Token()
		value, _ := decoder.Token()
		key, _ := token.(string)
		if _, twice := c.values[key]; twice || nulls[key] {
			return errors.New("the key " + key + " is given twice")
		}
		switch value.(type) {
		case nil:
			nulls[key] = true
		case json.Delim:
			return errors.New("the value of " + key + " must be text, a number or a boolean; write a list as \"a,b\"")
		default:
			c.values[key] = fmt.Sprint(value)
		}
	}
	c.nulls = slices.Sorted(maps.Keys(nulls))
	return nil
}

// whole returns the values of a configuration that is not a patch.
func (c *sentConfig) whole() (config.Values, error) {
	if len(c.nulls) > 0 {
		return nil, problem(http.StatusBadRequest, "the value of %s is null; give a value or leave the key out", c.nulls[0])
	}
	return c.values, nil
}

// decodeConfig reads a body that is a flat configuration.
func decodeConfig(r *http.Request) (config.Values, error) {
	var sent sentConfig
	if err := decode(r, &sent); err != nil {
		return nil, err
	}
	return sent.whole()
}

// flag reads a query parameter that is false by default.
func flag(r *http.Request, name string) (bool, error) {
	key, query := config.Bool(name), config.Values{name: r.URL.Query().Get(name)}
	if err := key.Validate(query); err != nil {
		return false, problem(http.StatusBadRequest, "%s %v", name, err)
	}
	return key.Get(query), nil
}

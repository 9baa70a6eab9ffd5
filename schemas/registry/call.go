package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-chi/chi/v5"
	"github.com/twmb/franz-go/pkg/sr"
)

const (
	maxBodyBytes    = 2 << 20
	maxSubjectBytes = 1024
	byteOrderMark   = "\ufeff"
)

// call is one request, with the state that it is answered from.
type call struct {
	*state
	ctx     context.Context
	request *http.Request
	query   url.Values
	subject string // global if the path names none
	body    requestBody
	changes []change
}

// requestBody has the fields of every request.
type requestBody struct {
	sr.Schema
	ID      *int   `json:"id"`
	Version int    `json:"version"`
	Level   string `json:"compatibility"`
	Mode    string `json:"mode"`
}

func newCall(ctx context.Context, w http.ResponseWriter, r *http.Request) (*call, error) {
	c := &call{ctx: ctx, request: r, query: r.URL.Query(), subject: chi.URLParam(r, "subject")}
	if r.URL.RawPath != "" { // only then does chi leave parameters escaped
		c.subject, _ = url.PathUnescape(c.subject)
	}
	named := strings.Contains(chi.RouteContext(r.Context()).RoutePattern(), "{subject}")
	if named && !validSubject(c.subject) {
		return nil, refuse(codeBadSubject, "a subject is 1 to %d bytes of text without control characters, and does not start with %q",
			maxSubjectBytes, contextPrefix)
	}
	if r.Method != http.MethodPost && r.Method != http.MethodPut {
		return c, nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refuse(codeBodyTooLarge, "the request body is over the limit of %d bytes", maxBodyBytes)
	}
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(body, []byte(byteOrderMark)), &c.body)
	}
	if err != nil {
		return nil, refuse(codeBadRequest, "the request body must be a JSON object, with any schema in it as a string: %v", err)
	}
	return c, nil
}

func validSubject(subject string) bool {
	return subject != global && len(subject) <= maxSubjectBytes && utf8.ValidString(subject) &&
		!strings.ContainsFunc(subject, unicode.IsControl) && !strings.HasPrefix(subject, contextPrefix)
}

func (c *call) flag(name string) bool { return strings.EqualFold(c.query.Get(name), "true") }

func (c *call) record(changes ...change) { c.changes = append(c.changes, changes...) }

// visible drops the versions that the query does not ask for.
func (c *call) visible(versions []version) []version {
	deleted, only := c.flag("deleted"), c.flag("deletedOnly")
	return where(versions, func(v version) bool { return v.Deleted == only || (deleted && !only) })
}

// versions returns the subject's visible versions, of which there is at least one.
func (c *call) versions() ([]version, error) {
	versions := c.visible(c.subjects[c.subject])
	if len(versions) == 0 {
		return nil, c.noSubject()
	}
	return versions, nil
}

func (c *call) noSubject() error { return refuse(codeNoSubject, "Subject '%s' not found.", c.subject) }

// versionNumber returns the version in the path, which may be latest.
func (c *call) versionNumber() (int, error) {
	text := chi.URLParam(c.request, "version")
	if strings.EqualFold(text, "latest") {
		return latest, nil
	}
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || (number < 1 && number != latest) {
		return 0, refuse(codeBadVersion, "version %q is not valid: give a number from 1 up, or latest", text)
	}
	return int(number), nil
}

// pick returns the one of versions that the path names.
func (c *call) pick(versions []version) (version, error) {
	number, err := c.versionNumber()
	if err != nil {
		return version{}, err
	}
	if len(versions) == 0 {
		return version{}, c.noSubject()
	}
	if versions = where(versions, func(v version) bool { return number == latest || v.Version == number }); len(versions) == 0 {
		return version{}, refuse(codeNoVersion, "Version %d not found.", number)
	}
	return versions[len(versions)-1], nil
}

// page applies the query's offset and limit. Negative values mean none.
func page[T any](c *call, items []T) (any, error) {
	for _, name := range []string{"offset", "limit"} {
		if !c.query.Has(name) {
			continue
		}
		n, err := strconv.Atoi(c.query.Get(name))
		switch {
		case err != nil:
			return nil, refuse(codeBadRequest, "%s must be a whole number", name)
		case n < 0:
		case name == "offset":
			items = items[min(n, len(items)):]
		default:
			items = items[:min(n, len(items))]
		}
	}
	return items, nil
}

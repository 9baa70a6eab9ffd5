// Package registry holds a schema registry that speaks Confluent's REST API
// for Avro, a client for any such registry, and the Carrier that copies
// schemas from one site to another under their ids.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
)

const (
	requestTimeout = 30 * time.Second
	// unset leaves the choice of an id or a version to the registry.
	unset = -1
)

// ErrUnknownSchema means that the registry holds no schema under an id.
var ErrUnknownSchema = errors.New("unknown schema id")

// Client talks to one registry. It is safe for concurrent use.
type Client struct {
	api     *sr.Client
	address string   // the URL without its credentials
	texts   sync.Map // id to schema text; an id never changes its meaning
}

// NewClient returns a client for the registry at rawURL. A user and password
// in the URL are sent as basic authentication and appear in no error.
func NewClient(rawURL string) (*Client, error) { return NewClientOver(http.DefaultTransport, rawURL) }

// NewClientOver is NewClient with a transport of the caller's, which may add a credential.
func NewClientOver(transport http.RoundTripper, rawURL string) (*Client, error) {
	rawURL = strings.TrimSpace(rawURL)
	if !strings.Contains(rawURL, "://") {
		rawURL = "http://" + rawURL
	}
	// A password with a bare / ? or # ends up in the host and what follows
	// it, so neither the URL nor the parser's error may be quoted.
	u, err := url.Parse(rawURL)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") ||
		strings.ContainsAny(rawURL, "?#") || strings.Contains(u.Path, "@") {
		return nil, errors.New("the schema registry URL is not valid: write http[s]://[user:password@]host[:port][/path], " +
			"and percent-encode special characters in the user and password")
	}
	options := []sr.ClientOpt{sr.HTTPClient(&http.Client{Transport: transport, Timeout: requestTimeout}), sr.UserAgent("lifeboat")}
	if u.User != nil {
		password, _ := u.User.Password()
		options = append(options, sr.BasicAuth(u.User.Username(), password))
		u.User = nil
	}
	api, err := sr.NewClient(append(options, sr.URLs(u.String()))...)
	if err != nil {
		return nil, err
	}
	return &Client{api: api, address: u.String()}, nil
}

// Register returns the id of schema under subject, adding it as a new version
// if need be. A schema that the registry refuses gives a *fault.Error.
func (c *Client) Register(ctx context.Context, subject, schema string) (int, error) {
	// A look-up works in every mode, a registration only in READWRITE.
	found, err := c.api.LookupSchema(ctx, subject, sr.Schema{Schema: schema})
	id := found.ID
	if httpStatus(err) == http.StatusNotFound {
		id, err = c.api.RegisterSchema(ctx, subject, sr.Schema{Schema: schema}, unset, unset)
	}
	if err == nil {
		return id, nil
	}
	refusal := &fault.Error{Msg: fmt.Sprintf("the registry at %s refuses the schema for subject %q", c.address, subject), Err: err}
	switch httpStatus(err) {
	case http.StatusConflict:
		refusal.Code = "registry.incompatible"
		refusal.Remedy = "use another topic, or delete the subject's conflicting versions if no record needs them"
	case http.StatusUnprocessableEntity:
		refusal.Code = "registry.refused"
		refusal.Remedy = "check that the schema is valid Avro and that the subject's mode is READWRITE (PUT /mode/" + url.PathEscape(subject) + ")"
	default:
		return 0, c.failed("register a schema under "+subject, err)
	}
	return 0, refusal
}

// Schema returns the text of the schema with this id, or ErrUnknownSchema.
func (c *Client) Schema(ctx context.Context, id int) (string, error) {
	if text, ok := c.texts.Load(id); ok {
		return text.(string), nil
	}
	schema, err := c.byID(ctx, id)
	if err != nil {
		return "", err
	}
	c.texts.Store(id, schema.Schema)
	return schema.Schema, nil
}

func (c *Client) byID(ctx context.Context, id int) (sr.Schema, error) {
	schema, err := c.api.SchemaByID(ctx, id)
	if errorCode(err) == codeNoSchema {
		err = ErrUnknownSchema
	}
	return schema, c.failed(fmt.Sprintf("read schema %d", id), err)
}

// failed says which registry an error came from. It passes nil through.
func (c *Client) failed(action string, err error) error {
	if err == nil {
		return nil
	}
	if status := httpStatus(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		return fmt.Errorf("%s: the registry at %s denies access (HTTP %d); check the user and password in its URL", action, c.address, status)
	}
	return fmt.Errorf("%s in the registry at %s: %w", action, c.address, err)
}

// httpStatus is the status of the reply behind err, or 0.
func httpStatus(err error) int {
	if reply, ok := errors.AsType[*sr.ResponseError](err); ok {
		return reply.StatusCode
	}
	return 0
}

// errorCode is the registry's code in the reply behind err, or 0.
func errorCode(err error) int {
	if reply, ok := errors.AsType[*sr.ResponseError](err); ok {
		return reply.ErrorCode
	}
	return 0
}

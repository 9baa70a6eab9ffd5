// Package client calls a site's API, with a credential, on whichever of its replicas answers.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// Client calls one site's API. It is safe for concurrent use.
type Client struct {
	// URL names the site in messages, and holds no secret. A request to it
	// through Transport reaches a replica, with the credential.
	URL       string
	Transport http.RoundTripper
}

// New checks the options and reads their files. It contacts nothing.
func New(options Options) (*Client, error) {
	t, err := newTransport(options)
	if err != nil {
		return nil, err
	}
	return &Client{URL: t.replicas[0].Scheme + "://" + t.replicas[0].Host, Transport: t}, nil
}

// Error is a reply with a status of 300 or more.
type Error struct {
	// URL is that of the Client.
	URL     string
	Status  int
	Message string
	// Body is the reply as it came, up to 1 MiB.
	Body []byte
}

func (e *Error) Error() string { return fmt.Sprintf("%s answers %d: %s", e.URL, e.Status, e.Message) }

// Status returns the status of the reply behind err, or 0.
func Status(err error) int {
	if reply, ok := errors.AsType[*Error](err); ok {
		return reply.Status
	}
	return 0
}

// Call sends body as JSON and decodes the reply into into. Either may be nil.
// The path is escaped and may have a query. Only ctx bounds the wait.
func (c *Client) Call(ctx context.Context, method, path string, body, into any) error {
	reply, err := c.Open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	if into == nil {
		return nil
	}
	if err := json.NewDecoder(reply).Decode(into); err != nil {
		return fmt.Errorf("read the reply to %s %s: %w", method, path, err)
	}
	return nil
}

// Open is Call for a reply that is read as it arrives. The caller closes it.
func (c *Client) Open(ctx context.Context, method, path string, body any) (_ io.ReadCloser, err error) {
	var payload []byte
	if body != nil {
		if payload, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		return nil, &url.Error{Op: method, URL: c.URL + path, Err: err}
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, c.errorOf(response)
	}
	return response.Body, nil
}

// Token returns the secret that the client presents, if any.
func (c *Client) Token() string {
	if t, ok := c.Transport.(*transport); ok {
		return t.token()
	}
	return ""
}

func (c *Client) errorOf(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // the status is cause enough
	var known struct{ Message string }
	_ = json.Unmarshal(text, &known) // a proxy may answer in any form
	message := cmp.Or(known.Message, string(bytes.TrimSpace(text[:min(len(text), 512)])))
	return &Error{URL: c.URL, Status: response.StatusCode, Message: message, Body: text}
}

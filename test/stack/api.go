package stack

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// API is a client of Kafka Connect's REST API, whether lifeboat or Connect serves it.
type API struct{ URL string }

// ReplyError is a reply with a status of 300 or more.
type ReplyError struct {
	Request string
	Status  int
	Body    string
}

func (e *ReplyError) Error() string { return fmt.Sprintf("%s: %d %s", e.Request, e.Status, e.Body) }

// A connection is never reused, since its server may have been killed since.
var httpClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}

// Call sends body as JSON and decodes the reply into into. Either may be nil.
func (a *API) Call(ctx context.Context, method, path string, body, into any) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, a.URL+path, &payload)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := httpClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return &ReplyError{method + " " + path, response.StatusCode, string(reply)}
	case into != nil:
		return json.Unmarshal(reply, into)
	}
	return nil
}

// Health returns nil once the API is ready.
func (a *API) Health(ctx context.Context) error {
	return a.Call(ctx, http.MethodGet, "/health", nil, nil)
}

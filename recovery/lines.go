package recovery

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/lifeboat-dr/lifeboat/connect/client"
)

// Trailer is the last of a reply's JSON lines. A reply without one was cut short.
type Trailer struct {
	// Receipt says that all lines were sent, and Error why they were not.
	Receipt string `json:"receipt,omitempty"`
	Error   string `json:"error,omitempty"`
	Lines   int64  `json:"lines"`
	// Compared says that stranded writes were found by comparing, not in the oplog.
	Compared bool `json:"compared,omitempty"`
}

// ReadLines posts body, and hands each line of the reply but its trailer to each.
func ReadLines(ctx context.Context, api *client.Client, path string, body any, each func(line []byte) error) (trailer Trailer, err error) {
	reply, err := api.Open(ctx, http.MethodPost, path, body)
	if err != nil {
		return trailer, err
	}
	defer reply.Close()
	lines := bufio.NewReader(reply)
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return trailer, fmt.Errorf("the reply from %s was cut short: %w", api.URL, err)
		}
		if _, err := lines.Peek(1); !errors.Is(err, io.EOF) {
			if err := each(line); err != nil {
				return trailer, err
			}
			continue
		}
		if json.Unmarshal(line, &trailer) != nil || trailer.Receipt == "" {
			return trailer, fmt.Errorf("the reply from %s ends early: %s", api.URL, trailer.Error)
		}
		return trailer, nil
	}
}

package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

// HTTPLink reaches the control plane through the API at apiURL. The token may be empty.
func HTTPLink(apiURL, token string) Link {
	endpoint := strings.TrimRight(apiURL, "/") + heartbeat.Path
	return func(ctx context.Context, beat heartbeat.Beat) (orders heartbeat.Orders, err error) {
		body, err := json.Marshal(beat)
		if err != nil {
			return orders, err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(body))
		if err != nil {
			return orders, err
		}
		request.Header.Set("Content-Type", "application/json")
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return orders, err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			text, _ := io.ReadAll(io.LimitReader(response.Body, 512)) // the status is cause enough
			return orders, fmt.Errorf("the API answered %s: %s", response.Status, bytes.TrimSpace(text))
		}
		if err := json.NewDecoder(response.Body).Decode(&orders); err != nil {
			return orders, fmt.Errorf("read orders: %w", err)
		}
		return orders, nil
	}
}

package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/sink"
)

// FromStandby reports from MongoDB DR alone, for when Kafka DR and the API are
// down. An empty topic means every stream, and a target of zero each one's own.
func FromStandby(ctx context.Context, uri, topic string, target time.Duration) (Report, error) {
	client, err := mongodb.Connect(ctx, uri)
	if err != nil {
		return Report{}, err
	}
	defer client.Close()
	topics, err := sink.Streams(ctx, client)
	if err != nil {
		return Report{}, fmt.Errorf("list the checkpoints: %w", err)
	}
	if topic = strings.TrimSpace(topic); slices.Contains(topics, topic) {
		topics = []string{topic}
	} else if topic != "" {
		return Report{}, fmt.Errorf("MongoDB DR knows streams by their topics, and has no %q; it has: %s", topic, list(topics))
	}
	var streams []Stream
	for _, topic := range topics {
		e, err := observeAlone(ctx, client, topic)
		if err != nil {
			return Report{}, err
		}
		if target > 0 {
			e.target = target
		}
		streams = append(streams, e.judge())
	}
	return newReport(time.Now(), streams), nil
}

// observeAlone waits until the checkpoint has moved or is stale: with no task to
// ask, one look cannot tell a sink that runs from one that has just stopped.
func observeAlone(ctx context.Context, client *mongodb.Client, topic string) (*evidence, error) {
	memo, err := readMemo(ctx, client, topic)
	if err != nil {
		return nil, err
	}
	var first *standbyView
	for ; ; time.Sleep(50 * time.Millisecond) {
		checkpoint, err := sink.NewStandby(client, topic).Checkpoint(ctx)
		if err != nil {
			return nil, err
		}
		// The server's clock is the site's, wherever this command runs.
		hello, err := client.Hello(ctx)
		if err != nil {
			return nil, err
		}
		view := standbyView{memo: memo}
		view.note(hello.LocalTime, checkpoint)
		first = cmp.Or(first, &view)
		moved := advanced(&first.checkpoint, &checkpoint)
		if view.moved = first.moved; moved {
			view.moved = view.at
		}
		e := &evidence{Topic: topic, alone: true, target: memo.Target + memo.Delay, delay: memo.Delay, standby: view}
		if e.settle(view.at); moved || e.stuck() {
			return e, nil
		}
	}
}

// advanced reports whether DR gained anything. A source whose change stream hangs still sends watermarks.
func advanced(from, to *sink.Checkpoint) bool {
	if to.Torn || to.Mark.Copy != nil {
		return to.Place != from.Place
	}
	return tailOf(&to.Mark).captured.After(tailOf(&from.Mark).captured)
}

package source

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

const (
	lookPeriod = time.Second
	// staleAfter is how long a copy goes on by a look that no other has followed.
	staleAfter = 30 * time.Second
	// recheck is how soon a copy that waits asks again.
	recheck = 50 * time.Millisecond
	// noMirror stands for the mirror that is yet to come.
	noMirror = ""
)

// retention keeps a copy from filling the topic faster than the mirrors read
// it. Kafka is asked in the background, so that changes never wait for it.
type retention struct {
	cluster *kafka.Cluster
	topic   string
	log     *slog.Logger
	// waiting says why the copy waits, or is empty.
	waiting string

	// copied is the copy's progress in bytes at the last call. It falls when a new copy begins.
	copied int64
	// settled is what had been copied at the look before the latest. What came
	// after it may not have reached Kafka yet, and could go to any one partition.
	settled int64
	backlog *kafka.Backlog
	latest  look
	// pending is set while a look is on its way. Only that look uses backlog then.
	pending chan look
}

// look is what each mirror had left to read at one time.
type look struct {
	at       time.Time
	copied   int64
	settings kafka.Settings
	unread   map[string][]kafka.Unread
	err      error
}

func newRetention(task *connect.Task) *retention {
	return &retention{cluster: task.Site.Kafka, topic: Topic(task.Config), log: task.Log}
}

// allows reports whether a copy that has sent so many bytes may read another round.
func (r *retention) allows(ctx context.Context, copied int64) bool {
	if r.backlog == nil || copied < r.copied {
		r.backlog, r.latest, r.pending = r.cluster.NewBacklog(r.topic, copied), look{copied: copied}, nil
	}
	r.copied = copied
	select {
	case next := <-r.pending:
		r.settled, r.latest, r.pending = r.latest.copied, next, nil
	default:
	}
	if r.pending == nil && time.Since(r.latest.at) > lookPeriod {
		pending, backlog := make(chan look, 1), r.backlog
		r.pending = pending
		go func() { pending <- r.look(ctx, backlog, copied) }()
	}
	if time.Since(r.latest.at) > staleAfter {
		return false
	}
	reason := r.objection()
	if reason != "" && r.waiting == "" {
		r.log.Info("the copy waits", "reason", reason)
	}
	r.waiting = reason
	return reason == ""
}

func (r *retention) look(ctx context.Context, backlog *kafka.Backlog, copied int64) (l look) {
	defer func() { l.at, l.copied = time.Now(), copied }()
	if l.settings, l.err = r.cluster.Settings(ctx, r.topic); l.err != nil {
		return l
	}
	groups, err := r.cluster.GroupOffsets(ctx, kafka.MirrorGroups, r.topic)
	if err != nil {
		return look{err: err}
	}
	if len(groups) == 0 {
		groups[noMirror] = nil
	}
	l.unread, l.err = backlog.Measure(ctx, groups, l.settings.Retention/2, l.settings.MaxMessageBytes)
	return l
}

func (r *retention) objection() string {
	if r.latest.err != nil {
		return "cannot tell how far the mirrors have read: " + r.latest.err.Error()
	}
	settings := r.latest.settings
	for _, group := range slices.Sorted(maps.Keys(r.latest.unread)) {
		for _, unread := range r.latest.unread[group] {
			switch {
			case unread.Old:
				return behind(group, unread, fmt.Sprintf("records older than half of retention.ms (%d)", settings.Retention.Milliseconds()))
			case settings.RetentionBytes > 0 && unread.Bytes()+r.copied-r.settled > settings.RetentionBytes/2:
				return behind(group, unread, fmt.Sprintf("more than half of retention.bytes (%d)", settings.RetentionBytes))
			}
		}
	}
	return ""
}

func behind(group string, unread kafka.Unread, what string) string {
	where := fmt.Sprintf("%s in partition %d of topic %s", what, unread.Index, unread.Topic)
	if group == noMirror {
		return "no mirror has read " + where + ": start the mirror, check the ACLs of the groups " + kafka.MirrorGroups + "*, or raise the topic's retention"
	}
	return "group " + group + " has yet to read " + where + ": let that mirror catch up, raise the topic's retention, or delete the group if its mirror is gone"
}

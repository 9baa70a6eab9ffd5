package recovery

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/source"
)

// rescue writes what only the old PROD has, as lines of canonical Extended JSON.
type rescue struct {
	out     io.Writer
	client  *mongodb.Client
	trailer *Trailer
}

// Stranded blocks writes on this old PROD, unless it is a dry run, and writes
// those that the promoted standby lacks. The receipt in the trailer lets a failback start.
func (s *Site) Stranded(ctx context.Context, order Order, out io.Writer) error {
	streams, err := s.choose(order.Stream)
	if err != nil {
		return err
	}
	p, err := s.peerFor(order, streams)
	if err != nil {
		return err
	}
	all, err := s.findDeposed(ctx, p, streams)
	if err != nil {
		return err
	}
	if all = slices.DeleteFunc(all, func(d deposed) bool { return d.followed }); len(all) == 0 {
		return refuse(control.Conflict, "this site is a standby already, so its stranded writes are in the file that was saved before")
	}
	var trailer Trailer
	var receipts []string
	for _, d := range all {
		saved, err := withMongo(ctx, s.adminAddress(*d.Source), func(client *mongodb.Client) (mongodb.Time, error) {
			return s.saveStranded(ctx, &rescue{out, client, &trailer}, p, d, order.DryRun)
		})
		if err != nil {
			return err
		}
		receipts = append(receipts, d.Topic+"@"+saved.String())
	}
	trailer.Receipt = strings.Join(receipts, ",")
	return json.NewEncoder(out).Encode(trailer)
}

func parseReceipt(receipt string) (map[string]mongodb.Time, error) {
	saved := map[string]mongodb.Time{}
	for part := range strings.SplitSeq(strings.TrimSpace(receipt), ",") {
		topic, text, _ := strings.Cut(part, "@")
		at, err := mongodb.ParseTime(text)
		if saved[topic] = at; err != nil {
			return nil, refuse(control.Invalid, "the receipt is not one from the last line of POST /stranded")
		}
	}
	return saved, nil
}

// saveStranded gives the time up to which it has seen all writes.
func (s *Site) saveStranded(ctx context.Context, r *rescue, p peer, d deposed, dryRun bool) (mongodb.Time, error) {
	identity, err := r.client.Identity(ctx)
	if err == nil && identity.Same(d.standby.Identity) {
		err = refuse(control.Conflict, "%s must lead to the old PROD, not to the promoted standby", d.Source.Name)
	}
	if err == nil && !dryRun {
		_, err = s.fence(ctx, Since{Topic: d.Topic})
	}
	if err != nil {
		return 0, err
	}
	hello, err := r.client.Hello(ctx)
	if err != nil {
		return 0, err
	}
	// The oplog has all that is stranded only if the standby once had all the rest.
	at, filter := d.standby.Checkpoint, filterOf(d.Source.Config)
	if !at.Promoted.Incomplete && sameHistory(identity, at.Mark.Origin) && source.CheckResumable(ctx, r.client, at.Mark.Position) == nil {
		err := eachWrite(ctx, r.client, filter, at.Time, mongo.Pipeline{}, options.UpdateLookup, func(_ mongodb.Namespace, event bson.Raw) error {
			return r.write(mongodb.Without(event, "_id", "lsid", "collectionUUID"))
		})
		if !mongodb.HasCode(err, mongodb.CodeChangeStreamLost, mongodb.CodeObjectTooLarge) {
			return hello.Latest(), err
		}
	}
	r.trailer.Compared = true
	return hello.Latest(), r.compare(ctx, p, d.Topic, filter)
}

func (r *rescue) write(line bson.D) error {
	text, err := bson.MarshalExtJSON(line, true, false)
	if err != nil {
		return err
	}
	r.trailer.Lines++
	_, err = r.out.Write(append(text, '\n'))
	return err
}

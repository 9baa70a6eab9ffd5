package source

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
	"github.com/lifeboat-dr/lifeboat/source/changes"
)

// longestToken keeps an offset small. A token holds its event's _id.
const longestToken = 4096

// changeStream is the deployment's stream, narrowed to what a filter chooses.
type changeStream struct {
	*changes.Stream
	client *mongodb.Client
	filter *mongodb.Filter
	route  route
}

func openChangeStream(ctx context.Context, client *mongodb.Client, filter *mongodb.Filter, from schemas.Position) (*changeStream, error) {
	s := &changeStream{client: client, filter: filter}
	return s, s.openBestRoute(ctx, changes.Position{Token: from.Token, Time: from.Time})
}

func (s *changeStream) open(ctx context.Context, from changes.Position) (err error) {
	watch := changes.Watch{Options: s.route.options(), Trim: trimOversize()}
	if match := s.filter.EventMatch(); match != nil {
		watch.Stages = bson.A{bson.D{{Key: "$match", Value: match}}}
	}
	if s.route == (route{rawDiffs: true, systemEvents: true}) {
		watch.CatchUp = s.filter.Has
	}
	s.Stream, err = changes.Open(ctx, s.client, watch, from)
	return err
}

package source

import (
	"context"
	"fmt"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
	"github.com/lifeboat-dr/lifeboat/source/changes"
)

// checkLastEvent notices a restore where the oplog cannot be read: PROD must still
// have the last event that was sent, unless its history no longer reaches back so far.
func checkLastEvent(ctx context.Context, client *mongodb.Client, at mongodb.Time) error {
	if at == 0 {
		return nil
	}
	found, err := hasEventAt(ctx, client, at)
	switch {
	case found || mongodb.HasCode(err, mongodb.CodeChangeStreamLost):
		return nil
	case err != nil:
		return err
	}
	return restored(fmt.Errorf("it has no change at cluster time %s", at))
}

func hasEventAt(ctx context.Context, client *mongodb.Client, at mongodb.Time) (bool, error) {
	stream, err := openChangeStream(ctx, client, mongodb.Patterns{}.Compile(), schemas.Position{Time: at})
	if err != nil {
		return false, err
	}
	defer stream.Close()
	for {
		batch, err := stream.Next(ctx, changes.HurriedWait)
		if err != nil {
			return false, err
		}
		for _, first := range mongodb.Fields(batch.Events) {
			return mongodb.TimeOf(first.Document().Lookup("clusterTime")) == at, nil
		}
		if batch.Whole >= at {
			return false, nil
		}
	}
}

package mongosource

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect/bsondata"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/shelljson"
)

// parseObject gives nil for no text.
func parseObject(text string) (bson.Raw, error) {
	if text == "" {
		return nil, nil
	}
	value, err := shelljson.Setting(text)
	if err == nil && value.Type != bson.TypeEmbeddedDocument {
		return nil, errors.New("must be a JSON object")
	}
	return value.Value, err
}

var errStages = errors.New(`must be a JSON array of stages with one name each, such as [{"$match": {"operationType": "insert"}}]`)

func parseStages(text string) (stages bson.A, err error) {
	if text == "" {
		return nil, nil
	}
	array, err := shelljson.Setting(text)
	if err != nil {
		return nil, err
	}
	if array.Type != bson.TypeArray {
		return nil, errStages
	}
	for _, item := range mongodb.Fields(array.Value) {
		stage, _ := item.DocumentOK()
		switch fields := mongodb.Without(stage); {
		case len(fields) != 1 || !strings.HasPrefix(fields[0].Key, "$"):
			return nil, errStages
		case fields[0].Key != "$changeStreamSplitLargeEvent": // The reader adds it when it is needed.
			stages = append(stages, stage)
		}
	}
	return stages, nil
}

func parseDialect(name string) (bsondata.Dialect, error) {
	for class, dialect := range map[string]bsondata.Dialect{
		"DefaultJson": bsondata.Legacy, "ExtendedJson": bsondata.Canonical, "SimplifiedJson": bsondata.Simplified,
	} {
		if (plugin.Info{Name: formatterPackage + class}).Is(name) {
			return dialect, nil
		}
	}
	return 0, errors.New("must be DefaultJson, ExtendedJson or SimplifiedJson, since Java classes cannot be loaded")
}

// parseStartTime gives zero for no text.
func parseStartTime(text string) (mongodb.Time, error) {
	if text == "" {
		return 0, nil
	}
	if value, err := shelljson.Value(text); err == nil && value.Type == bson.TypeTimestamp {
		return max(1, mongodb.TimeOf(value)), nil
	}
	seconds, err := strconv.ParseInt(text, 10, 64)
	if instant, bad := time.Parse(time.RFC3339, strings.ToUpper(text)); bad == nil {
		seconds, err = instant.Unix(), nil
	}
	if err != nil || seconds < 0 || seconds > math.MaxUint32 {
		return 0, errors.New(`must be seconds since 1970, an instant such as 2026-01-01T00:00:00Z, or {"$timestamp": {"t": 30, "i": 0}}`)
	}
	return max(1, mongodb.Time(seconds)<<32), nil
}

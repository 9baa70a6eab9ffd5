package mongosource

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/bsondata"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/records"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/shelljson"
	"github.com/lifeboat-dr/lifeboat/source/changes"
)

const (
	yes         = "true"
	resetRemedy = "stop the connector, DELETE its offsets, and resume it with startup.mode=copy_existing; consumers keep documents that were deleted meanwhile"
)

// partition names an offset. With Copy it names a bookmark, which Java never reads.
type partition struct {
	Name string            `json:"ns"`
	Copy mongodb.Namespace `json:"copy,omitempty"`
}

// offset has Java's format, so that either connector can go on from the other's.
type offset struct {
	// ID is a resume token as JSON. During a copy it is where the stream will start.
	ID        string `json:"_id"`
	Heartbeat string `json:"HEARTBEAT,omitempty"`
	Copy      string `json:"copy,omitempty"`
	// Split says that the token may be of an event that came in parts.
	Split string `json:"split,omitempty"`
}

func offsetAt(token string) offset {
	return offset{ID: string(bsondata.Formatter{}.AppendDocument(nil, valid(bson.Marshal(changes.TokenDocument(token)))))}
}

func (o offset) position() (changes.Position, error) {
	document, _ := shelljson.Document(o.ID)
	token := changes.TokenText(document)
	switch {
	case changes.TokenTime(token) != 0:
		return changes.Position{Token: token, Split: o.Split != ""}, nil
	case o.Copy != "":
		return changes.Position{}, &connect.Error{
			Code: "source.copy_interrupted", Msg: "the offset is from a copy that the Java connector did not finish, and does not say when that copy began",
			Remedy: "let Java finish and import its offset again; or " + resetRemedy,
		}
	}
	return changes.Position{}, &connect.Error{
		Code: "source.offset_unreadable", Msg: "the _id of the stored offset is no resume token",
		Remedy: `stop the connector and alter its offset to {"_id": "{\"_data\": \"82...\"}"}; or ` + resetRemedy,
	}
}

func watched(values config.Values) mongodb.Namespace {
	return mongodb.NamespaceOf(database.Get(values), collection.Get(values))
}

func partitionOf(values config.Values) partition {
	if name := partitionName.Get(values); name != "" {
		return partition{Name: name}
	}
	scheme, rest, _ := strings.Cut(uri.Get(values), "://")
	// The credentials go first, since a password may hold a question mark.
	rest = rest[strings.Index(rest, "@")+1:]
	if end := strings.IndexAny(rest, "/?"); end >= 0 {
		rest = rest[:end]
	}
	hosts := strings.Split(rest, ",")
	for i, host := range hosts {
		if decoded, err := url.QueryUnescape(host); err == nil {
			hosts[i] = decoded
		}
	}
	slices.Sort(hosts)
	return partition{Name: scheme + "://" + strings.Join(hosts, ",") + "/" + string(watched(values))}
}

// checkOrphans refuses to start afresh just because the hosts in the URI, or what is watched, have changed.
func checkOrphans(values config.Values, offsets records.Offsets) error {
	if partitionName.Get(values) != "" {
		return nil
	}
	for _, stored := range partitionsIn(offsets) {
		if stored.Copy == "" {
			return &connect.Error{
				Code: "source.offset_orphaned", Msg: fmt.Sprintf("the offset is kept under %q, and the hosts, the database or the collection are now others", stored.Name),
				Remedy: "to go on from it on the same deployment, set " + partitionName.Name() + " to that name; to start afresh, set it to any other",
			}
		}
	}
	return nil
}

func partitionsIn(offsets records.Offsets) (all []partition) {
	for _, stored := range offsets.Offsets() {
		if p := (partition{}); json.Unmarshal(stored.Partition, &p) == nil {
			all = append(all, p)
		}
	}
	return all
}

package source

import (
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// event is a change event. Its fields point into the server's reply.
type event struct {
	// write is the kind of a change to one document, and Unknown for the rest.
	write     schemas.Kind
	operation bson.RawValue
	id        bson.Raw
	time      mongodb.Time
	uuid      mongodb.UUID
	ns        bson.Raw
	key       bson.Raw
	// body is the document, the diff, or the description of DDL.
	body bson.Raw
	// paths describe an update where there is no diff.
	paths         bson.Raw
	inTransaction bool
	// split says that the server sent the event in parts, and incomplete that
	// some are still to come.
	split, incomplete bool
}

// absorb reads an event, or one part of it.
func (e *event) absorb(raw bson.Raw) {
	for name, value := range mongodb.Fields(raw) {
		switch string(name) {
		case "_id":
			e.id = value.Value
		case "operationType":
			e.operation, e.write = value, writeKind(value)
		case "clusterTime":
			e.time = mongodb.TimeOf(value)
		case "collectionUUID":
			e.uuid = mongodb.UUIDOf(value)
		case "ns":
			e.ns = value.Value
		case "documentKey":
			e.key = value.Value
		case "fullDocument", "operationDescription":
			e.body, _ = value.DocumentOK()
		case "rawUpdateDescription":
			if e.body, _ = value.DocumentOK(); !mongodb.ID(e.body).IsZero() {
				// Before 8.0, a replacement that has the fields $v and diff passes for an update.
				e.write = schemas.Replace
			}
		case "updateDescription":
			e.paths = value.Value
		case "txnNumber":
			e.inTransaction = true
		case "splitEvent":
			part := value.Document()
			e.split, e.incomplete = true, !part.Lookup("fragment").Equal(part.Lookup("of"))
		}
	}
}

func writeKind(operation bson.RawValue) schemas.Kind {
	// A BSON string is its length, its text and a zero.
	switch string(operation.Value[4 : len(operation.Value)-1]) {
	case "insert":
		return schemas.Insert
	case "update":
		return schemas.Update
	case "replace":
		return schemas.Replace
	case "delete":
		return schemas.Delete
	}
	return schemas.Unknown
}

// namespaceIn reads {db, coll}.
func namespaceIn(document bson.Raw) mongodb.Namespace {
	database, _ := document.Lookup("db").StringValueOK()
	collection, _ := document.Lookup("coll").StringValueOK()
	return mongodb.NamespaceOf(database, collection)
}

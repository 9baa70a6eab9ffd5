package source

import (
	"fmt"
	"regexp"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// translate puts what an event means for DR into the frame.
func (c *capture) translate(e *event) error {
	ns, chosen := c.scope.name(e.ns)
	if c.scope.sharded && c.unshard(e, ns, chosen) {
		return nil
	}
	if e.write.IsWrite() {
		if !chosen || !c.scope.live(ns, e.uuid) {
			return nil
		}
		if e.key == nil {
			return unsupported(ns, tooLargeToSend)
		}
		if err := c.completeUpdate(e, ns); err != nil {
			return err
		}
		c.copier.written(e.uuid, e.key)
		c.frames.add(&schemas.Record{Kind: e.write, Time: e.time, Namespace: ns, Key: e.key, Body: e.body})
		return nil
	}
	c.copier.spoil(e.uuid)
	operation := e.operation.StringValue()
	if operation != "create" || !ns.IsViewList() {
		c.scope.overtake(ns)
	}
	switch {
	case operation == "rename":
		return c.rename(e, ns, chosen)
	case operation == "dropDatabase" || operation == "drop" && ns.IsViewList():
		c.dropInDatabase(e, ns)
		return nil
	case !chosen:
		return nil
	default:
		return c.ddl(e, operation, ns)
	}
}

func (c *capture) ddl(e *event, operation string, ns mongodb.Namespace) error {
	switch operation {
	case "create":
		return c.create(e, ns)
	case "drop":
		c.scope.forget(e.uuid)
		c.drop(e, ns)
	case "modify":
		if e.uuid.IsZero() {
			return c.create(e, ns)
		}
		c.forward(e, schemas.Modify, ns)
	case "createIndexes":
		c.forward(e, schemas.CreateIndexes, ns)
	case "dropIndexes":
		c.forward(e, schemas.DropIndexes, ns)
	case "startIndexBuild", "abortIndexBuild":
		// An index exists from its createIndexes event.
	default:
		return unsupported(ns, fmt.Sprintf("a change event of type %q", operation))
	}
	return nil
}

// forward passes on an event whose description is the record's body as it is.
func (c *capture) forward(e *event, kind schemas.Kind, ns mongodb.Namespace) {
	if c.scope.live(ns, e.uuid) {
		c.frames.add(&schemas.Record{Kind: kind, Time: e.time, Namespace: ns, Body: e.body})
	}
}

// drop is sent even for a collection that waits for its copy, since DR may hold
// an earlier one of that name.
func (c *capture) drop(e *event, ns mongodb.Namespace) {
	c.frames.add(&schemas.Record{Kind: schemas.Drop, Time: e.time, Namespace: ns})
}

func (c *capture) dropInDatabase(e *event, ns mongodb.Namespace) {
	if !c.scope.filter.Reaches(ns.Database()) {
		return
	}
	if ns.IsViewList() {
		c.drop(e, ns)
	} else {
		c.frames.add(&schemas.Record{Kind: schemas.DropDatabase, Time: e.time, Namespace: ns})
	}
}

func (c *capture) create(e *event, ns mongodb.Namespace) error {
	spec := mongodb.Spec{Options: e.body}
	if err := checkSupported(ns, spec); err != nil {
		return err
	}
	if spec.IsView() {
		if viewOn, _ := e.body.Lookup("viewOn").StringValueOK(); viewOn == ns.Buckets().Collection() {
			// The sink gets this view by making the time-series collection.
			return c.stream.route.checkShown(ns)
		}
		return c.frames.describe(schemas.Create, e.time, ns, spec)
	}
	switch {
	case !c.scope.live(ns, e.uuid):
		c.scope.found(ns, e.uuid)
	case spec.IsCapped():
		// cloneCollectionAsCapped fills one without any event.
		c.scope.copyAgain(ns, e.uuid)
	default:
		if !spec.Has("idIndex") && !spec.Has("clusteredIndex") {
			spec.IDIndex = firstIDIndex
		}
		return c.frames.describe(schemas.Create, e.time, ns, spec)
	}
	return nil
}

// firstIDIndex is the _id index of version 1, which an event shows by naming none.
var firstIDIndex = bson.Raw(bsoncore.NewDocumentBuilder().AppendInt32("v", 1).
	AppendDocument("key", bsoncore.NewDocumentBuilder().AppendInt32("_id", 1).Build()).AppendString("name", "_id_").Build())

// convertingToCapped names a collection that convertToCapped fills without events.
var convertingToCapped = regexp.MustCompile(`\Atmp.{5}\.convertToCapped\.`)

func (c *capture) rename(e *event, from mongodb.Namespace, fromChosen bool) error {
	to := namespaceIn(e.body.Lookup("to").Value)
	toChosen := c.scope.filter.Has(to)
	c.scope.overtake(to)
	c.scope.forget(c.scope.identity(to, mongodb.UUIDOf(e.body.Lookup("dropTarget"))))
	next := c.scope.identity(to, e.uuid)
	// DR cannot rename buckets with ordinary privileges.
	onDR := fromChosen && c.scope.live(from, e.uuid) && !from.IsBuckets() && !convertingToCapped.MatchString(from.Collection())
	if onDR && toChosen && c.scope.live(to, next) && (next == e.uuid || !c.scope.visits(e.uuid)) {
		c.scope.renamed(to, e.uuid)
		return c.frames.describe(schemas.Rename, e.time, from, schemas.Renaming{To: to})
	}
	c.scope.forget(e.uuid)
	if fromChosen {
		c.drop(e, from)
	}
	if toChosen {
		c.drop(e, to)
		c.scope.found(to, next)
	}
	return nil
}

func checkSupported(ns mongodb.Namespace, spec mongodb.Spec) error {
	if spec.Has("encryptedFields") {
		return unsupported(ns, "a Queryable Encryption collection")
	}
	if spec.Has("timeseries") && !ns.IsBuckets() {
		return unsupported(ns, "a time-series collection without a buckets collection")
	}
	return nil
}

func unsupported(ns mongodb.Namespace, what string) *connect.Error {
	return &connect.Error{
		Code: "source.unsupported", Msg: fmt.Sprintf("%q: lifeboat cannot replicate %s", ns, what),
		Remedy: "add the namespace to the source's " + Exclude.Name() + " so that the rest flows, and protect it another way",
	}
}

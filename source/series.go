package source

import (
	"context"
	"regexp"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

const mixedSchema = "timeseriesBucketsMayHaveMixedSchemaData"

var mixedSchemaSetting = regexp.MustCompile(mixedSchema + `=(true|false)`)

// completeModify fills in the one collMod whose event says nothing: that which lets
// a time series hold buckets of mixed types. Without it DR would refuse them.
func (c *capture) completeModify(ctx context.Context, e *event) error {
	if e.write.IsWrite() || len(mongodb.Without(e.body)) > 0 || e.operation.StringValue() != "modify" {
		return nil
	}
	ns, chosen := c.scope.name(e.ns)
	if !chosen || !ns.IsBuckets() {
		return nil
	}
	now, _, err := c.copier.client.Lookup(ctx, ns)
	config, _ := now.Spec.Options.Lookup("storageEngine", "wiredTiger", "configString").StringValueOK()
	if setting := mixedSchemaSetting.FindStringSubmatch(config); setting != nil && now.UUID == e.uuid {
		e.body, err = bson.Marshal(bson.D{{Key: mixedSchema, Value: setting[1] == "true"}})
	}
	return err
}

package source

import "go.mongodb.org/mongo-driver/v2/bson"

// An event holds its _id once as it is and once in hex, in its resume token. The
// server can split an event between fields only, and each part has a token. So it
// cannot send at all a document of nearly 16 MB whose _id has several kilobytes.

const tooLargeToSend = "a change that PROD cannot send: the document and three times its _id must fit in 16 MB"

// trimOversize is a stage that empties such an event, so that it arrives and can be named.
func trimOversize() bson.D {
	const largestEvent = 16<<20 + 15<<10
	size := func(field string) bson.M { return bson.M{"$ifNull": bson.A{bson.M{"$bsonSize": field}, 0}} }
	total := bson.M{"$add": bson.A{size("$fullDocument"), size("$rawUpdateDescription"), bson.M{"$multiply": bson.A{3, size("$documentKey")}}}}
	trimmed := bson.M{"_id": "$_id", "operationType": "$operationType", "clusterTime": "$clusterTime", "ns": "$ns", "collectionUUID": "$collectionUUID"}
	return bson.D{{Key: "$replaceWith", Value: bson.M{"$cond": bson.A{bson.M{"$gt": bson.A{total, largestEvent}}, trimmed, "$$ROOT"}}}}
}

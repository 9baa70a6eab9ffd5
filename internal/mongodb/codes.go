package mongodb

import (
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/mongo"
)

// The server's error codes that lifeboat acts on.
const (
	CodeUnauthorized           = 13
	CodeNamespaceNotFound      = 26
	CodeIndexNotFound          = 27
	CodeNamespaceExists        = 48
	CodeCappedPositionLost     = 136
	CodeCommandNotOnView       = 166
	CodeViewOptionsDiffer      = 167
	CodeQueryPlanKilled        = 175
	CodeSnapshotTooOld         = 239
	CodeSnapshotUnavailable    = 246
	CodeStaleChunkHistory      = 250
	CodeTransactionTooLarge    = 257
	CodeChangeStreamFatal      = 280
	CodeChangeStreamLost       = 286
	CodeCollectionUUIDMismatch = 361
	CodeShardKeyIndex          = 366
	CodeTooLargeForCache       = 388
	CodeObjectTooLarge         = 10334
	CodeBuildingInDatabase     = 12586
	CodeBuildingInCollection   = 12587
	CodeDuplicateKey           = 11000
	CodeIllegalOperation       = 20
	CodeLockTimeout            = 24
	CodeDollarName             = 52
	CodeNameTwice              = 7693400
)

// passingCodes are refusals that say nothing about the request: an election, a
// shutdown, a lock, a timeout, a full disk, or a shard that is away.
var passingCodes = []int{
	6, 7, 24, 43, 46, 50, 63, 64, 89, 91, 112, 117, 133, 134, 146, 150, 175, 189, 202, 237, 239, 246, 249, 250, 251, 262,
	276, 290, 365, 371, 384, 9001, 10107, 11600, 11601, 11602, 12586, 12587, 13388, 13435, 13436, 14031,
}

// HasCode reports whether the server answered with one of the codes.
func HasCode(err error, codes ...int) bool {
	answer, ok := errors.AsType[mongo.ServerError](err)
	return ok && slices.ContainsFunc(codes, answer.HasErrorCode)
}

// HasLabel reports whether the error carries one of the driver's labels.
func HasLabel(err error, label string) bool {
	labeled, ok := errors.AsType[mongo.LabeledError](err)
	return ok && labeled.HasErrorLabel(label)
}

// Refused reports whether the server turned a request down for what it asks,
// so that the same request would fail again.
func Refused(err error) bool {
	answer, ok := errors.AsType[mongo.ServerError](err)
	return ok && len(answer.ErrorCodes()) > 0 && answer.ErrorCodes()[0] != 0 &&
		!mongo.IsNetworkError(err) && !HasCode(err, passingCodes...) &&
		!HasLabel(err, "TransientTransactionError") && !HasLabel(err, "RetryableWriteError")
}

package schemas

import (
	"github.com/lifeboat-dr/lifeboat/internal/digest"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// Verification is the body of VerifyBegin and VerifyEnd.
type Verification struct {
	ID           string `bson:"id" json:"id"`
	digest.Check `bson:",inline"`
	// Namespaces narrows what the stream covers.
	Namespaces mongodb.Patterns `bson:"namespaces" json:"namespaces"`
}

// Mend asks the source to make one namespace on DR like PROD's. Its indexes are
// always sent. A namespace that PROD lacks is dropped.
type Mend struct {
	Namespace mongodb.Namespace `bson:"ns" json:"namespace"`
	// Whole has it made again, from nothing.
	Whole bool `bson:"whole,omitempty" json:"whole,omitempty"`
	// Ranges are the documents to send again.
	Ranges []mongodb.Range `bson:"ranges,omitempty" json:"ranges,omitempty"`
}

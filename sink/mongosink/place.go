package mongosink

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// placer is a namespace mapper.
type placer func(*draft) (mongodb.Namespace, error)

func checkDatabase(name string) error {
	if !mongodb.IsDatabaseName(name) {
		return fmt.Errorf("%.80q is not the name of a database for users' data", name)
	}
	return nil
}

func checkCollection(name string) error {
	if name == "" || strings.ContainsAny(name, "$\x00") {
		return fmt.Errorf("%.80q is not the name of a collection", name)
	}
	return nil
}

func newPlacer(topic string, values config.Values) (placer, error) {
	db := nameSource{keyDatabase.Get(values), valueDatabase.Get(values), database.Get(values), strictMapping.Get(values)}
	coll := nameSource{keyCollection.Get(values), valueCollection.Get(values), cmp.Or(collection.Get(values), topic), db.strict}
	switch {
	case db.fallback == "":
		return nil, errors.New("database is required")
	case mappers.simple(mapper.Get(values)) == "DefaultNamespaceMapper":
		ns := mongodb.NamespaceOf(db.fallback, coll.fallback)
		return func(*draft) (mongodb.Namespace, error) { return ns, nil }, nil
	case db.inKey+db.inValue+coll.inKey+coll.inValue == "":
		return nil, fmt.Errorf("FieldPathNamespaceMapper needs a path, such as %s", valueCollection.Name())
	case db.inKey != "" && db.inValue != "":
		return nil, fmt.Errorf("set only one of %s and %s", keyDatabase.Name(), valueDatabase.Name())
	case coll.inKey != "" && coll.inValue != "":
		return nil, fmt.Errorf("set only one of %s and %s", keyCollection.Name(), valueCollection.Name())
	}
	return func(d *draft) (mongodb.Namespace, error) {
		database, noDatabase := db.name(d)
		collection, noCollection := coll.name(d)
		return mongodb.NamespaceOf(database, collection), cmp.Or(noDatabase, noCollection, checkDatabase(database), checkCollection(collection))
	}, nil
}

// nameSource is where a database's or a collection's name comes from.
type nameSource struct {
	inKey, inValue, fallback string
	strict                   bool
}

func (s nameSource) name(d *draft) (_ string, err error) {
	document, path := d.value, s.inValue
	if s.inKey != "" {
		if document, err = d.readKey(); err != nil {
			return "", err
		}
		path = s.inKey
	}
	if path == "" {
		return s.fallback, nil
	}
	if name, ok := atPath(document, path).StringValueOK(); ok {
		return name, nil
	}
	if s.strict {
		return "", fmt.Errorf("the namespace mapper finds no text at %q", path)
	}
	return s.fallback, nil
}

// atPath prefers a name that holds the dots itself.
func atPath(document bson.Raw, path string) bson.RawValue {
	first, rest, nested := strings.Cut(path, ".")
	var inner bson.RawValue
	for name, value := range mongodb.Fields(document) {
		if string(name) == path {
			return value
		}
		if string(name) == first {
			inner = value
		}
	}
	if !nested || !isObject(inner) {
		return bson.RawValue{}
	}
	return atPath(inner.Value, rest)
}

package mongosink

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// model is a write model strategy.
type model func(*draft) (write, error)

// finder gives the fields that a record's document is found by.
type finder func(*draft) (bson.Raw, error)

func newModels(values config.Values, makeID idMaker) (onValue, onNull model, err error) {
	strategy := ids.simple(idStrategy.Get(values))
	name, nullName := models.simple(writeModel.Get(values)), deleteModels.simple(deleteModel.Get(values))
	if !deleteOnNull.Get(values) {
		nullName = ""
	}
	if slices.Contains([]string{name, nullName}, "DeleteOneTombstoneBusinessKeyStrategy") && strategy != "PartialKeyStrategy" {
		return nil, nil, fmt.Errorf("DeleteOneTombstoneBusinessKeyStrategy needs PartialKeyStrategy as %s", idStrategy.Name())
	}
	switch nullName {
	case "":
		onNull = func(*draft) (write, error) {
			return write{}, fmt.Errorf("the value is null; set %s to have it delete a document", deleteOnNull.Name())
		}
	case "DeleteOneDefaultStrategy":
		if !slices.Contains([]string{"FullKeyStrategy", "PartialKeyStrategy", "ProvidedInKeyStrategy"}, strategy) {
			return nil, nil, fmt.Errorf("%s needs FullKeyStrategy, PartialKeyStrategy or ProvidedInKeyStrategy as %s", deleteOnNull.Name(), idStrategy.Name())
		}
		onNull = modelOf(remove, byMadeID(makeID), nil)
	default:
		onNull = modelOf(remove, byPartOfKey(makeID), nil)
	}
	if name == "DefaultWriteModelStrategy" && timeField.Get(values) != "" {
		name = "InsertOneDefaultStrategy"
	}
	return valueModel(name, makeID, strings.HasPrefix(strategy, "Partial")), onNull, nil
}

func valueModel(name string, makeID idMaker, partialID bool) model {
	whole := func(value bson.Raw) bson.Raw { return value }
	switch name {
	case "InsertOneDefaultStrategy":
		return func(d *draft) (write, error) {
			return write{action: insert, body: d.value, idIsPlace: d.idIsPlace}, nil
		}
	case "ReplaceOneBusinessKeyStrategy":
		return modelOf(replace, byBusinessKey(partialID), whole)
	case "UpdateOneDefaultStrategy":
		return modelOf(modify, byID, func(value bson.Raw) bson.Raw {
			return bsoncore.BuildDocument(nil, operator("$set", withoutID(value)))
		})
	case "UpdateOneTimestampsStrategy":
		return modelOf(modify, byID, setWithTimes)
	case "UpdateOneBusinessKeyTimestampStrategy":
		return modelOf(modify, byBusinessKey(partialID), setWithTimes)
	case "DeleteOneBusinessKeyStrategy":
		return modelOf(remove, byBusinessKey(partialID), nil)
	case "DeleteOneDefaultStrategy":
		return modelOf(remove, byKey, nil)
	case "DeleteOneTombstoneBusinessKeyStrategy":
		return modelOf(remove, byPartOfKey(makeID), nil)
	}
	return modelOf(replace, byID, whole)
}

func modelOf(action action, find finder, body edit) model {
	return func(d *draft) (w write, err error) {
		if w.filter, err = find(d); err == nil {
			w.filter, err = literally(w.filter)
		}
		if err == nil && body != nil {
			w.body = body(d.value)
		}
		w.action, w.upsert = action, true
		return w, err
	}
}

func operator(name string, fields bson.Raw) []byte {
	return bsoncore.AppendDocumentElement(nil, name, fields)
}

func setWithTimes(value bson.Raw) bson.Raw {
	now := date(time.Now().UnixMilli())
	inserted := bsoncore.BuildDocument(nil, mongodb.AppendField(nil, "_insertedTS", now))
	return bsoncore.BuildDocument(nil, operator("$set", with(value, "_modifiedTS", now)), operator("$setOnInsert", inserted))
}

// literally makes a filter of a record's fields in which nothing acts as a query.
func literally(fields bson.Raw) (bson.Raw, error) {
	if isEmpty(fields) {
		return nil, errors.New("the business key has no field, so it would match any document")
	}
	plain := true
	for name, value := range mongodb.Fields(fields) {
		if hasDollar(name) {
			return nil, errors.New("a field of the key has a name that starts with $")
		}
		plain = plain && !actsAsQuery(value)
	}
	if plain {
		return fields, nil
	}
	return rewrite(fields, func(_ []byte, value bson.RawValue) bson.RawValue {
		return object(bsoncore.BuildDocument(nil, mongodb.AppendField(nil, "$eq", value)))
	}), nil
}

func byID(d *draft) (bson.Raw, error) {
	id := mongodb.ID(d.value)
	if id.IsZero() {
		return nil, errors.New("a post-processor has removed the _id, which the write model needs")
	}
	return mongodb.Key(id), nil
}

// byBusinessKey takes the _id out of the value, and finds by the fields in it.
func byBusinessKey(flatten bool) finder {
	return func(d *draft) (bson.Raw, error) {
		key, ok := mongodb.ID(d.value).DocumentOK()
		if !ok {
			return nil, fmt.Errorf("the write model needs an _id that is a document; if the value has its own, set %s", overwriteID.Name())
		}
		if d.value = withoutID(d.value); flatten {
			key = flattened(key)
		}
		return key, nil
	}
}

func byKey(d *draft) (bson.Raw, error) {
	key, err := d.readKey()
	switch {
	case err != nil:
		return nil, err
	case key == nil:
		return nil, errors.New("the write model needs a key, and it is null")
	case mongodb.ID(key).IsZero():
		return mongodb.Key(object(key)), nil
	}
	return key, nil
}

func byMadeID(makeID idMaker) finder {
	return func(d *draft) (bson.Raw, error) {
		id, err := makeID(d)
		return mongodb.Key(id), err
	}
}

func byPartOfKey(makeID idMaker) finder {
	return func(d *draft) (bson.Raw, error) {
		id, err := makeID(d)
		return flattened(id.Value), err
	}
}

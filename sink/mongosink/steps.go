package mongosink

import (
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// draft is a record on its way to becoming a write.
type draft struct {
	*data.Record
	connector string
	// value is nil for a null value.
	value bson.Raw
	// key is read only when it is needed, since it need not be a document.
	key     bson.Raw
	keyErr  error
	keyRead bool
	// In Java an _id from the key is the key's own object, so later steps change both.
	idIsKey, idIsKeyID bool
	// idIsPlace says that the _id stands for the record's place in Kafka.
	idIsPlace bool
}

// readKey gives nil for a null key.
func (d *draft) readKey() (bson.Raw, error) {
	if !d.keyRead && d.Key.Value != nil {
		if d.key, d.keyErr = toDocument(d.Key.Value); d.keyErr != nil {
			d.keyErr = fmt.Errorf("the key: %w", d.keyErr)
		}
	}
	d.keyRead = true
	return d.key, d.keyErr
}

// step is a post-processor.
type step func(*draft) error

type edit func(bson.Raw) bson.Raw

func (e edit) onValue(d *draft) error {
	if d.value != nil {
		d.value = e(d.value)
	}
	return nil
}

// onKey leaves a key that is no document to whatever uses it.
func (e edit) onKey(d *draft) error {
	if key, _ := d.readKey(); key == nil {
		return nil
	}
	id := mongodb.ID(d.value)
	switch {
	case d.idIsKey && isObject(id):
		d.key = e(id.Value)
		d.value = with(d.value, "_id", object(d.key))
	case d.idIsKeyID && isObject(id):
		d.key = e(with(d.key, "_id", id))
		if id = mongodb.ID(d.key); !id.IsZero() {
			d.value = with(d.value, "_id", id)
		}
	default:
		d.key = e(d.key)
	}
	return nil
}

func newSteps(values config.Values, makeID idMaker) (steps []step, err error) {
	var names []string
	for _, class := range chain.Get(values) {
		names = append(names, processors.simple(class))
	}
	if !slices.Contains(names, "DocumentIdAdder") {
		names = slices.Insert(names, 0, "DocumentIdAdder")
	}
	for _, name := range names {
		var next step
		switch allows := strings.HasPrefix(name, "Allow") || strings.HasPrefix(name, "White"); {
		case name == "DocumentIdAdder":
			next = addID(makeID, overwriteID.Get(values))
		case name == "KafkaMetaAdder":
			next = addPlace
		case name == "NullFieldValueRemover":
			next = edit(withoutNulls).onValue
		case name == "RenameByMapping":
			next, err = renameByMapping(renameMappings.Get(values))
		case name == "RenameByRegExp":
			next, err = renameByPattern(renamePatterns.Get(values))
		case strings.HasSuffix(name, "KeyProjector"):
			next = newProjection(allows, keyList.Get(values)).onKey
		default:
			next = newProjection(allows, valueList.Get(values)).onValue
		}
		if err != nil {
			return nil, err
		}
		steps = append(steps, next)
	}
	if timeField.Get(values) != "" && convertTime.Get(values) {
		convert, err := newTimeConversion(values)
		return append(steps, convert.onValue), err
	}
	return steps, nil
}

func addID(makeID idMaker, overwrite bool) step {
	return func(d *draft) error {
		if d.value == nil || !overwrite && !mongodb.ID(d.value).IsZero() {
			return nil
		}
		id, err := makeID(d)
		if err == nil {
			d.value = with(d.value, "_id", id)
		}
		return err
	}
}

func addPlace(d *draft) error {
	if d.value == nil {
		return nil
	}
	d.value = with(d.value, "topic-partition-offset", text(fmt.Sprintf("%s-%d-%d", d.Topic, d.Origin.Partition, d.Origin.Offset)))
	name := "CREATE_TIME"
	if d.Origin.Appended {
		name = "LOG_APPEND_TIME"
	}
	if millis := d.Time.UnixMilli(); millis >= 0 {
		d.value = with(d.value, name, bson.RawValue{Type: bson.TypeInt64, Value: bsoncore.AppendInt64(nil, millis)})
	}
	return nil
}

package mongosink

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"uuid"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// idMaker is an id strategy.
type idMaker func(*draft) (bson.RawValue, error)

func newIDMaker(values config.Values) (idMaker, error) {
	switch ids.simple(idStrategy.Get(values)) {
	case "UuidStrategy":
		return placeAsUUID(strings.EqualFold(uuidFormat.Get(values), "binary")), nil
	case "KafkaMetaDataStrategy":
		return placeAsText, nil
	case "FullKeyStrategy":
		return wholeKey, nil
	case "PartialKeyStrategy":
		return partOf((*draft).readKey, partialKeyType.Default(keyType.Get(values)), cmp.Or(partialKeyList.Get(values), keyList.Get(values)), values)
	case "PartialValueStrategy":
		return partOf(readValue, partialValueType.Default(valueType.Get(values)), cmp.Or(partialValueList.Get(values), valueList.Get(values)), values)
	case "ProvidedInKeyStrategy":
		return idInKey, nil
	case "ProvidedInValueStrategy":
		return idInValue, nil
	case "UuidProvidedInKeyStrategy":
		return asUUID(idInKey), nil
	case "UuidProvidedInValueStrategy":
		return asUUID(idInValue), nil
	}
	return placeAsObjectID, nil
}

// Where Java draws a fresh id, it is derived from the record's place, so that
// a record that comes twice is stored once. A change to the derivation would
// store the records twice that are repeated across an upgrade.

func (d *draft) hashOfPlace(offset int64) [sha256.Size]byte {
	d.idIsPlace = true
	var room [256]byte
	place := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(room[:0], uint64(offset)), uint32(d.Origin.Partition))
	for _, name := range [...]string{d.Origin.Topic, d.Origin.TopicID, d.connector} {
		place = append(append(place, name...), 0)
	}
	return sha256.Sum256(place)
}

// placeAsObjectID starts with the record's time and counts up within a partition, which keeps the index compact.
func placeAsObjectID(d *draft) (bson.RawValue, error) {
	partition := d.hashOfPlace(0)
	id := binary.BigEndian.AppendUint32(make([]byte, 0, 12), uint32(max(0, d.Time.Unix())))
	id = binary.BigEndian.AppendUint64(id, binary.BigEndian.Uint64(partition[:])+uint64(d.Origin.Offset))
	return bson.RawValue{Type: bson.TypeObjectID, Value: id}, nil
}

func placeAsUUID(asBinary bool) idMaker {
	return func(d *draft) (bson.RawValue, error) {
		hash := d.hashOfPlace(d.Origin.Offset)
		id := uuid.UUID(hash[:16])
		id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // Version 4, like Java's.
		if asBinary {
			return binaryUUID(id), nil
		}
		return text(id.String()), nil
	}
}

// placeAsText does not prove that a record has come before: a topic that is made again repeats its offsets.
func placeAsText(d *draft) (bson.RawValue, error) {
	return text(fmt.Sprintf("%s#%d#%d", d.Topic, d.Origin.Partition, d.Origin.Offset)), nil
}

func binaryUUID(id uuid.UUID) bson.RawValue {
	return bson.RawValue{Type: bson.TypeBinary, Value: bsoncore.AppendBinary(nil, bson.TypeBinaryUUID, id[:])}
}

var errEmptyID = errors.New("the id strategy finds no field, so all such records would share one document")

func wholeKey(d *draft) (bson.RawValue, error) {
	key, err := d.readKey()
	if err == nil && isEmpty(key) {
		err = errEmptyID
	}
	d.idIsKey = true
	return object(key), err
}

func readValue(d *draft) (bson.Raw, error) { return d.value, nil }

func partOf(read func(*draft) (bson.Raw, error), kind config.Key[string], list string, values config.Values) (idMaker, error) {
	chosen := strings.ToLower(kind.Get(values))
	if chosen == "none" {
		return nil, fmt.Errorf("%s must be allowlist or blocklist for this id strategy", kind.Name())
	}
	project := newProjection(chosen == "allowlist" || chosen == "whitelist", list)
	return func(d *draft) (bson.RawValue, error) {
		whole, err := read(d)
		part := project(whole)
		if err == nil && isEmpty(part) {
			err = errEmptyID
		}
		return object(part), err
	}, nil
}

func idInKey(d *draft) (bson.RawValue, error) {
	key, err := d.readKey()
	if err != nil {
		return bson.RawValue{}, err
	}
	d.idIsKeyID = true
	return provided(key, "key")
}

func idInValue(d *draft) (bson.RawValue, error) { return provided(d.value, "value") }

func provided(document bson.Raw, side string) (bson.RawValue, error) {
	id := mongodb.ID(document)
	if id.IsZero() || id.Type == bson.TypeNull {
		return id, fmt.Errorf("the id strategy needs an _id in the %s, and it is missing or null", side)
	}
	return id, nil
}

func asUUID(given idMaker) idMaker {
	return func(d *draft) (bson.RawValue, error) {
		id, err := given(d)
		if subtype, _, _ := id.BinaryOK(); err != nil || subtype == bson.TypeBinaryUUID || subtype == bson.TypeBinaryUUIDOld {
			return id, err
		}
		digits, _ := id.StringValueOK()
		parsed, err := uuid.Parse(digits)
		if err != nil {
			return id, errors.New("the id strategy needs an _id that is a UUID, as text or binary")
		}
		return binaryUUID(parsed), nil
	}
}

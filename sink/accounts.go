package sink

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
)

// mostKept bounds the names that the checkpoint lists.
const mostKept = 20

// account names a user or a role, as in "user shop.app".
type account string

func userNamed(id string) account { return account("user " + id) }

func roleNamed(id string) account { return account("role " + id) }

func byAccount(all mongodb.Accounts) map[account]bson.Raw {
	documents := map[account]bson.Raw{}
	for _, user := range all.Users {
		id, _ := mongodb.ID(user).StringValueOK()
		documents[userNamed(id)] = user
	}
	for _, role := range all.Roles {
		id, _ := mongodb.ID(role).StringValueOK()
		documents[roleNamed(id)] = role
	}
	return documents
}

// accountBook writes accounts on DR, and lists those that the stream has made.
type accountBook struct {
	client *mongodb.Client
	stream string
}

type accountEntry struct {
	Stream  string  `bson:"stream"`
	Account account `bson:"account"`
}

// matchAccounts gives DR the users and roles of PROD. It leaves alone those that it did
// not make, and those that the sink itself logs in by. Any step can be repeated.
func (a *applier) matchAccounts(ctx context.Context, record *schemas.Record) error {
	if len(a.mapping.to) > 0 {
		return stop("sink.mapping_collision", "PROD's users and roles name its databases, which have other names on DR",
			"use either users.replicate or "+DatabaseMap.Name()+": turn the first off, then "+rewindRemedy)
	}
	var wanted mongodb.Accounts
	if err := readBody(record, &wanted); err != nil {
		return err
	}
	if _, err := a.intend(ctx, record.Seq); err != nil {
		return err
	}
	kept, err := accountBook{a.client, a.checkpoint.Stream}.match(ctx, byAccount(wanted))
	if mongodb.Refused(err) {
		refusal := stop("sink.unauthorized", "DR does not let the sink write PROD's users and roles",
			fmt.Sprintf("grant it find, insert, update and remove on %s and %s, then restart the sink's task", mongodb.Users, mongodb.Roles))
		// That error quotes the command, and so a password's hash.
		if !mongodb.HasCode(err, mongodb.CodeUnauthorized) {
			refusal.Err = err
		}
		return refusal
	}
	if len(kept) > mostKept {
		kept = append(kept[:mostKept], fmt.Sprintf("and %d more", len(kept)-mostKept))
	}
	a.checkpoint.KeptAccounts = strings.Join(kept, ", ")
	return err
}

// match returns the accounts that differ from PROD's and were left so.
func (b accountBook) match(ctx context.Context, wanted map[account]bson.Raw) (kept []string, err error) {
	all, err := b.client.Accounts(ctx)
	if err != nil {
		return nil, err
	}
	made, err := b.made(ctx)
	if err != nil {
		return nil, err
	}
	inUse, err := b.inUse(ctx)
	if err != nil {
		return nil, err
	}
	present := byAccount(all)
	// Roles sort before the users that hold them.
	names := slices.AppendSeq(slices.Collect(maps.Keys(wanted)), maps.Keys(made))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		switch {
		case wanted[name] != nil && bytes.Equal(wanted[name], present[name]):
		case inUse[name] || present[name] != nil && !made[name]:
			kept = append(kept, string(name))
		default:
			if err := b.write(ctx, name, wanted[name]); err != nil {
				return nil, fmt.Errorf("write %s: %w", name, err)
			}
		}
	}
	return kept, nil
}

func (b accountBook) entries() *mongo.Collection {
	return b.client.Database(mongodb.StateDatabase).Collection("accounts")
}

func (b accountBook) made(ctx context.Context) (map[account]bool, error) {
	var entries []struct {
		ID accountEntry `bson:"_id"`
	}
	cursor, err := b.entries().Find(ctx, bson.D{{Key: "_id.stream", Value: b.stream}})
	if err == nil {
		err = cursor.All(ctx, &entries)
	}
	made := map[account]bool{}
	for _, entry := range entries {
		made[entry.ID.Account] = true
	}
	return made, err
}

// inUse gives the sink's own user and its roles, inherited ones too.
func (b accountBook) inUse(ctx context.Context) (map[account]bool, error) {
	var status struct {
		Info struct {
			Users []struct{ User, DB string } `bson:"authenticatedUsers"`
			Roles []struct{ Role, DB string } `bson:"authenticatedUserRoles"`
		} `bson:"authInfo"`
	}
	err := b.client.Database("admin").RunCommand(ctx, bson.D{{Key: "connectionStatus", Value: 1}}).Decode(&status)
	inUse := map[account]bool{}
	for _, user := range status.Info.Users {
		inUse[userNamed(user.DB+"."+user.User)] = true
	}
	for _, role := range status.Info.Roles {
		inUse[roleNamed(role.DB+"."+role.Role)] = true
	}
	return inUse, err
}

// write stores an account, or removes it if there is no document. It is listed
// for as long as it might exist.
func (b accountBook) write(ctx context.Context, name account, document bson.Raw) error {
	kind, id, _ := strings.Cut(string(name), " ")
	stored := b.client.Database("admin").Collection("system." + kind + "s")
	key, entry := bson.D{{Key: "_id", Value: id}}, bson.D{{Key: "_id", Value: accountEntry{b.stream, name}}}
	if document == nil {
		_, err := stored.DeleteOne(ctx, key)
		if err == nil {
			_, err = b.entries().DeleteOne(ctx, entry)
		}
		return err
	}
	_, err := b.entries().ReplaceOne(ctx, entry, entry, options.Replace().SetUpsert(true))
	if err == nil {
		_, err = stored.ReplaceOne(ctx, key, document, options.Replace().SetUpsert(true))
	}
	return err
}

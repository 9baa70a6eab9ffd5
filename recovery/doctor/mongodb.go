package doctor

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/control"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/internal/units"
)

// Database is the MongoDB deployment of a source or a sink.
type Database struct {
	Topic     string       `json:"stream"`
	Connector string       `json:"connector"`
	Role      connect.Role `json:"role"`
	Version   []int        `json:"version"`
	// Users are named DATABASE.USER. They are nil if they may not be listed.
	Users []string `json:"users"`
}

func (d *Database) name() string {
	if d.Role == connect.RoleSource {
		return "MongoDB PROD of " + d.Connector
	}
	return "MongoDB DR of " + d.Connector
}

// grant is a built-in role, and actions that show whether a user has it or its like.
type grant struct {
	role    string
	actions []string
	level   Level
}

var grants = map[connect.Role][]grant{
	connect.RoleSource: {
		{"readAnyDatabase", []string{"find", "changeStream", "listCollections", "listIndexes", "listDatabases"}, Problem},
		{"clusterMonitor", []string{"serverStatus"}, Warning},
	},
	connect.RoleSink: {
		{"readWriteAnyDatabase", []string{"find", "insert", "update", "remove", "createCollection", "createIndex", "dropCollection"}, Problem},
		{"dbAdminAnyDatabase", []string{"collMod", "dropDatabase", "bypassDocumentValidation"}, Problem},
		{"clusterMonitor", []string{"serverStatus"}, Warning},
	},
}

func (e *exam) database(ctx context.Context, topic string, c *control.Connector) {
	d := Database{Topic: topic, Connector: c.Name, Role: c.Class.Role}
	s := subject{e, d.name()}
	client, err := e.reach.Mongo(ctx, c)
	if err == nil {
		defer client.Close()
		err = s.deployment(ctx, client, &d)
	}
	if err != nil {
		s.note(Problem, "reachability", "check connection.uri, and that the API's host may reach the servers", "%v", e.reach.Hide(c, err))
		return
	}
	s.note(OK, "reachability", "", "it answers, and runs MongoDB %s", dotted(d.Version))
	e.mu.Lock()
	defer e.mu.Unlock()
	e.report.Databases = append(e.report.Databases, d)
}

func (s subject) deployment(ctx context.Context, client *mongodb.Client, d *Database) error {
	asked := time.Now()
	hello, err := client.Hello(ctx)
	if err != nil {
		return err
	}
	// The server read its clock at some moment of the round trip.
	s.skew(units.Of(max(time.Until(hello.LocalTime), min(0, hello.LocalTime.Sub(asked)))), "its clock minus the API's")
	if !client.Sharded {
		s.note(unless(len(hello.Hosts) >= 3, Warning), "members", "run three, so that one may fail", "%d can become primary", len(hello.Hosts))
	}
	var build struct {
		Version []int `bson:"versionArray"`
	}
	admin := client.Database("admin")
	if err := admin.RunCommand(ctx, bson.D{{Key: "buildInfo", Value: 1}}).Decode(&build); err != nil {
		return err
	}
	d.Version = build.Version[:min(3, len(build.Version))]
	if d.Users, err = users(ctx, client); err != nil {
		return err
	}
	return s.privileges(ctx, client, grants[d.Role])
}

func users(ctx context.Context, client *mongodb.Client) ([]string, error) {
	var reply struct {
		Users []struct {
			ID string `bson:"_id"`
		}
	}
	err := client.Database("admin").RunCommand(ctx, bson.D{{Key: "usersInfo", Value: bson.D{{Key: "forAllDBs", Value: true}}}}).Decode(&reply)
	if mongodb.Refused(err) {
		return nil, nil
	}
	names := []string{}
	for _, user := range reply.Users {
		names = append(names, user.ID)
	}
	return names, err
}

type privilege struct {
	Resource struct {
		DB, Collection string
	}
	Actions []string
}

func (s subject) privileges(ctx context.Context, client *mongodb.Client, wanted []grant) error {
	var reply struct {
		Info struct {
			Users      []bson.Raw  `bson:"authenticatedUsers"`
			Privileges []privilege `bson:"authenticatedUserPrivileges"`
		} `bson:"authInfo"`
	}
	command := bson.D{{Key: "connectionStatus", Value: 1}, {Key: "showPrivileges", Value: true}}
	if err := client.Database("admin").RunCommand(ctx, command).Decode(&reply); err != nil {
		return err
	}
	if len(reply.Info.Users) == 0 {
		_, err := client.Run(ctx, "admin", bson.D{{Key: "listCollections", Value: 1}, {Key: "nameOnly", Value: true}})
		if mongodb.HasCode(err, mongodb.CodeUnauthorized) {
			s.note(Problem, "privileges", "add a user and a password to connection.uri", "the server demands a login")
			return nil
		}
		s.note(OK, "privileges", "", "the server has no access control")
		return err
	}
	for _, g := range wanted {
		lacking := slices.DeleteFunc(slices.Clone(g.actions), func(action string) bool { return allows(reply.Info.Privileges, action) })
		if len(lacking) > 0 {
			s.note(g.level, "privileges", "grant the connector's user the role "+g.role, "its user may not: %s", strings.Join(lacking, ", "))
			return nil
		}
	}
	s.note(OK, "privileges", "", "its user has all that is needed")
	return nil
}

// allows counts only privileges on the cluster or on every database.
func allows(privileges []privilege, action string) bool {
	return slices.ContainsFunc(privileges, func(p privilege) bool {
		return p.Resource.DB == "" && p.Resource.Collection == "" && (slices.Contains(p.Actions, action) || slices.Contains(p.Actions, "anyAction"))
	})
}

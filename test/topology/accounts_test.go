package topology

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// grantAccounts gives lifeboat's user the role that the manual describes.
func (p pipeline) grantAccounts(site stack.Site, user string, actions ...any) {
	var privileges bson.A
	for _, collection := range []string{"system.users", "system.roles"} {
		privileges = append(privileges, doc("resource", doc("db", "admin", "collection", collection), "actions", bson.A(actions)))
	}
	p.run(site, "admin", "createRole", "lifeboatAccounts", "privileges", privileges, "roles", bson.A{})
	p.run(site, "admin", "grantRolesToUser", user, "roles", bson.A{"lifeboatAccounts"})
}

// readOnDR logs in at DR and reads a parcel.
func (p pipeline) readOnDR(ctx context.Context, user, password string) error {
	client, err := mongo.Connect(options.Client().ApplyURI(p.DR.Mongo.URI).
		SetAuth(options.Credential{AuthSource: "depot", Username: user, Password: password}))
	if err != nil {
		return err
	}
	defer client.Disconnect(ctx)
	return client.Database("depot").Collection("parcels").FindOne(ctx, doc()).Err()
}

func (p pipeline) awaitRefusalOnDR(user, password, why string) {
	p.t.Helper()
	var refusal error
	p.await(func(ctx context.Context) error {
		if refusal = p.readOnDR(ctx, user, password); refusal == nil {
			return errors.New(user + " can still read")
		}
		return nil
	})
	require.ErrorContains(p.t, refusal, why)
}

func TestUsersAndRoles(t *testing.T) {
	t.Parallel()
	usersAndRoles(newPipeline(t, servers.MongoOptions{Secure: true}, servers.MongoOptions{Secure: true}))
}

func usersAndRoles(p pipeline) {
	p.fill("depot", "parcels")
	reading := bson.A{doc("resource", doc("db", "depot", "collection", "parcels"), "actions", bson.A{"find"})}
	p.run(p.Prod, "depot", "createRole", "reader", "privileges", reading, "roles", bson.A{})
	for _, user := range []string{"app", "clerk", "auditor"} {
		p.run(p.Prod, "depot", "createUser", user, "pwd", "of prod", "roles", bson.A{"reader"})
	}
	p.run(p.Prod, "admin", "createUser", "lifeboat-sink", "pwd", "of prod", "roles", bson.A{})
	p.run(p.DR, "depot", "createUser", "auditor", "pwd", "of dr", "roles", bson.A{"read"})
	p.Create()
	p.requireEqual()
	p.awaitRefusalOnDR("app", "of prod", "AuthenticationFailed")

	p.in("each side names the privilege that it lacks", func(p pipeline) {
		p.Chain.Source.Config["users.replicate"] = "true"
		p.must(p.Chain.Source.Put(p.t.Context()))
		require.Contains(p.t, p.RequireFault(p.Chain.Source, "source.unauthorized"), "admin.system.users")
		p.grantAccounts(p.Prod, "lifeboat-source", "find")
		p.grantAccounts(p.DR, "lifeboat-sink", "find")
		p.restart(p.Chain.Source)
		trace := p.RequireFault(p.Chain.Sink, "sink.unauthorized")
		require.Contains(p.t, trace, "admin.system.users")
		require.NotContains(p.t, trace, "to execute command", "the trace quotes an account")
		p.run(p.DR, "admin", "dropRole", "lifeboatAccounts")
		p.grantAccounts(p.DR, "lifeboat-sink", "find", "insert", "update", "remove")
		p.restart(p.Chain.Sink)
	})
	p.in("users arrive, and those of DR stay", func(p pipeline) {
		p.await(func(ctx context.Context) error { return p.readOnDR(ctx, "app", "of prod") })
		p.requireCaveats("user depot.auditor", "user admin.lifeboat-sink", "user admin.root", "role admin.lifeboatAccounts")
		p.must(p.readOnDR(p.t.Context(), "auditor", "of dr"))
	})
	p.in("changes and removals follow", func(p pipeline) {
		p.run(p.Prod, "depot", "dropUser", "auditor")
		p.run(p.Prod, "admin", "dropUser", "lifeboat-sink")
		p.run(p.Prod, "depot", "updateUser", "app", "pwd", "changed")
		p.run(p.Prod, "depot", "dropUser", "clerk")
		p.await(func(ctx context.Context) error { return p.readOnDR(ctx, "app", "changed") })
		p.awaitRefusalOnDR("clerk", "of prod", "AuthenticationFailed")
		p.run(p.Prod, "depot", "revokePrivilegesFromRole", "reader", "privileges", reading)
		p.awaitRefusalOnDR("app", "changed", "Unauthorized")
		p.must(p.readOnDR(p.t.Context(), "auditor", "of dr"))
	})
	p.in("the sink can still log in", func(p pipeline) {
		p.Process(stack.Sink).Kill()
		p.must(p.Process(stack.Sink).Start(p.t.Context()))
		p.awaitBarrier()
	})
}

// restart returns once a failed connector no longer shows as failed.
func (p pipeline) restart(connector *stack.Connector) {
	p.t.Helper()
	p.must(connector.Restart(p.t.Context()))
	p.must(stack.Await(p.t.Context(), func() error {
		tasks, err := connector.Tasks(p.t.Context())
		if len(tasks) == 0 || tasks[0].State == stack.Failed {
			return errors.Join(errors.New(connector.Name+" has not started again"), err)
		}
		return nil
	}))
}

// Package mongokeys has the connection keys that both of MongoDB's Java connectors take.
package mongokeys

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

const (
	noTrustStore = "give the certificates as PEM, with tlsCAFile in connection.uri"
	noKeyStore   = "give the certificate and its key as PEM, with tlsCertificateKeyFile in connection.uri"
	noProvider   = "Java classes cannot be loaded; choose an authMechanism in connection.uri"
)

var (
	apiVersion      = plugin.Choice("server.api.version", "1").Doc("The version of the Stable API to declare.")
	apiDeprecations = config.Bool("server.api.deprecation.errors").Default(false).Doc("Have the server refuse what that version deprecates.")
	apiStrict       = config.Bool("server.api.strict").Default(false).Doc("Have the server refuse what is not in that version.")
	provider        = config.String("provider").Doc("Added to the application name that the server logs.")
)

// Keys are all but connection.uri, whose default differs.
var Keys = []config.Definition{
	apiVersion, apiDeprecations, apiStrict,
	Refused(config.String("connection.ssl.truststore"), noTrustStore), Refused(config.Password("connection.ssl.truststorePassword"), noTrustStore),
	Refused(config.String("connection.ssl.keystore"), noKeyStore), Refused(config.Password("connection.ssl.keystorePassword"), noKeyStore),
	Refused(config.Bool("mongo.custom.auth.mechanism.enable").Default(false), noProvider),
	Refused(config.String("mongo.custom.auth.mechanism.providerClass"), noProvider),
	provider,
}

// Refused lets a key have only its zero value.
func Refused[T comparable](key config.Key[T], remedy string) config.Key[T] {
	return key.Doc("Refused: " + remedy + ".").Check(func(value T) error {
		if value == *new(T) {
			return nil
		}
		return errors.New("is not supported: " + remedy)
	})
}

// Connect is mongodb.Connect with what the keys add.
func Connect(ctx context.Context, uri string, values config.Values) (*mongodb.Client, error) {
	return mongodb.Connect(ctx, uri, Options(values))
}

// Options is what the keys add.
func Options(values config.Values) func(*options.ClientOptions) {
	return func(client *options.ClientOptions) {
		if name := provider.Get(values); name != "" {
			client.SetAppName(*client.AppName + "|" + name)
		}
		if apiVersion.Get(values) != "" {
			client.SetServerAPIOptions(options.ServerAPI(options.ServerAPIVersion1).
				SetStrict(apiStrict.Get(values)).SetDeprecationErrors(apiDeprecations.Get(values)))
		}
	}
}

package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/config"
)

var (
	uri     = config.Password("connection.uri")
	exclude = config.List("namespaces.exclude")
	wait    = config.Millis("wait.ms").Default(time.Second).Min(1)
	copying = config.Bool("copy.enabled")
	keys    = []config.Definition{uri, exclude, wait, copying}
)

func TestValuesForgiveSpacesAndCase(t *testing.T) {
	values := config.Values{"namespaces.exclude": " a ,\r\nb.c,", "copy.enabled": " TRUE", "wait.ms": " "}
	require.Empty(t, config.Check(keys, values))
	require.Equal(t, []string{"a", "b.c"}, exclude.Get(values))
	require.True(t, copying.Get(values))
	require.Equal(t, time.Second, wait.Get(values))
}

func TestCheck(t *testing.T) {
	for key, value := range map[string]string{
		"wait.ms": "99999999999999999", "copy.enabled": "yes", "namespaces.exclude": ",",
		"Namespaces_Exclude\r\n": "a", "namespaces.skip": "a", "conection.uri": "a", "database": "shop", "topics.regex": ".*",
		"value.converter": "Json", "transforms.a.type": "Filter", "errors.tolerance": "ALL", "startup.mode": "latest",
	} {
		require.Len(t, config.Check(keys, config.Values{key: value}).Errors, 1, key)
	}
	for key, value := range map[string]string{"wiat.ms": "1", "owner": "ann", "errors.tolerance": "none", "transforms": ""} {
		review := config.Check(keys, config.Values{key: value})
		require.Empty(t, review.Errors, key)
		require.Len(t, review.Warnings, 1, key)
	}
}

func TestMaskAndBack(t *testing.T) {
	for value, want := range map[string]string{
		"mongodb://a:1,b:2/?replicaSet=rs":                           "mongodb://a:1,b:2/?replicaSet=rs",
		"mongodb://ann@a:1/":                                         "mongodb://ann@a:1/",
		"mongodb://ann:s3cret@a:1,b:2/db":                            "mongodb://ann:********@a:1,b:2/db",
		"mongodb+srv://ann:s3@c/r?e: t@a":                            "mongodb+srv://ann:********@a",
		"mongodb://a/?tlsCertificateKeyFilePassword=s3cret&w=1":      "mongodb://a/?tlsCertificateKeyFilePassword=********&w=1",
		"mongodb://u:p@a:1/?authMechanismProperties=AWS_TOKEN:s3@ct": "mongodb://u:********@a:1/?authMechanismProperties=********",
		"mongodb://u:s3?token=x@a":                                   "mongodb://u:********@a",
		"ann:s3cret@a":                                               "********",
	} {
		require.Equal(t, want, config.Mask(keys, config.Values{uri.Name(): value})[uri.Name()])
		back, err := config.Unmask(keys, uri.Name(), want, value)
		require.NoError(t, err)
		require.Equal(t, value, back)
	}
	require.Equal(t,
		config.Values{"sasl.jaas.config": "********", "uri": "ann:********@a", "owner": "ann@a"},
		config.Mask(keys, config.Values{"sasl.jaas.config": "s3cret", "uri": "ann:s3cret@a", "owner": "ann@a"}))
}

func TestSecretStaysWithItsHosts(t *testing.T) {
	const stored = "mongodb://ann:s3cret@a:1/?proxyPassword=$1x"
	got, err := config.Unmask(keys, uri.Name(), "mongodb://ann:********@a:1/db?w=1&proxyPassword=********", stored)
	require.NoError(t, err)
	require.Equal(t, "mongodb://ann:s3cret@a:1/db?w=1&proxyPassword=$1x", got)
	for _, sent := range []string{
		"mongodb://ann:********@b:1/", "mongodb://ann:********@a:1,b:1/", "mongodb://bob:********@a:1/", "********",
		"mongodb+srv://ann:********@a:1/", "mongodb://ann:********@a:1/?appName=********", "mongodb://ann:********@a:1/@b:1/",
		"mongodb://ann:********@a:1/?appName=proxyPassword=********", "mongodb://ann:********@a:1/?proxyPassword=********@b",
	} {
		_, err := config.Unmask(keys, uri.Name(), sent, stored)
		require.Error(t, err, sent)
	}
}

func TestRedact(t *testing.T) {
	require.Equal(t, `dial "mongodb://ann:********@a:1/?password=********": refused by http://b:2, tell ann@a`,
		config.Redact(`dial "mongodb://ann:s3@cret@a:1/?password=x": refused by http://b:2, tell ann@a`))
}

func TestSecretStaysWithItsLink(t *testing.T) {
	const stored = "mongodb://ann:s3cret@${directory:/run/db:host}/?tls=true"
	shown := config.Mask(keys, config.Values{uri.Name(): stored})[uri.Name()]
	got, err := config.Unmask(keys, uri.Name(), shown+"&w=1", stored)
	require.NoError(t, err)
	require.Equal(t, stored+"&w=1", got)
	for _, edit := range [][2]string{
		{"host}", "host},b:1"}, {":host", ":other"}, {"true", "false"}, {"?tls=true", ""},
		{"true", "true;%54lsInsecure=true"}, {"true", "true&authMechanism=PLAIN"}, {"true", "true&w=${env:MORE}"},
	} {
		_, err := config.Unmask(keys, uri.Name(), strings.Replace(shown, edit[0], edit[1], 1), stored)
		require.ErrorContains(t, err, "send the real secret", edit)
	}
}

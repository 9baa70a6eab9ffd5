package provider

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/fault"
)

func TestOnlyWhatIsAllowed(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"in/db.properties": "\ufeffuser = ann \r\n", "in/pw": "${env:DB_USER}\r\n", "inner/pw": "outside", "pw": "outside",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	require.NoError(t, os.Symlink("pw", dir+"/in/near"))
	require.NoError(t, os.Symlink("../pw", dir+"/in/far"))
	for _, name := range []string{"DB_USER", "MY_DB_USER", "LIFEBOAT_API_TOKEN"} {
		t.Setenv(name, "bob")
	}
	env, err := Env("DB|DB_.*", "LIFE.*", "")
	require.NoError(t, err)
	set := Set{"env": env, "file": File(dir + "/in/db.properties"), "directory": Directory("", dir+"/in/")}
	resolve := func(text string) (string, error) {
		resolved, err := set.Resolve(config.Values{"k": strings.ReplaceAll(text, "@", dir)})
		return resolved.Values["k"], err
	}

	for text, want := range map[string]string{
		"${env:DB_USER}/${file:@/in/db.properties:user}": "bob/ann", "${topic}-$x": "${topic}-$x",
		"${directory:@/in:pw}": "${env:DB_USER}", "${directory:@/in:near}": "${env:DB_USER}",
	} {
		got, err := resolve(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got)
	}
	for text, final := range map[string]bool{
		"${env:MY_DB_USER}": true, "${env:LIFEBOAT_API_TOKEN}": true, "${env:}": true, "${vault:a:b}": true, "${file:@/in/pw:a}": true,
		"${directory:@/in:../pw}": true, "${directory:@/inner:pw}": true, "${directory:@:missing}": true, "${directory:.:provider.go}": true,
		"${directory:@/in:far}": false, "${directory:@:in}": false, "${env:DB_UNSET}": false, "${file:@/in/db.properties:other}": false,
	} {
		_, err := resolve(text)
		require.Error(t, err, text)
		require.Equal(t, final, fault.Is(err), err)
		require.NotContains(t, err.Error(), "outside")
	}
}

func FuzzResolve(f *testing.F) {
	f.Add("a${p:x}b${p:y:z}", "one,\"two\"\nthree")
	f.Add("${p:${p:x}}", `[a-\`)
	f.Add("${p:x}", "\xff\xfe\xfd\xfc")
	f.Fuzz(func(t *testing.T, text, secret string) {
		secret = "§" + secret + "§" // so that no placeholder holds it by chance
		set := Set{"p": func(string, string) (string, error) { return secret, nil }}
		resolved, err := set.Resolve(config.Values{"k": text})
		if err != nil || strings.Contains(text, "§") || resolved.Values["k"] == text {
			return
		}
		require.NotContains(t, resolved.Hide("cannot use "+resolved.Values["k"]), secret)
		quoted, err := json.Marshal([]any{secret, 1})
		require.NoError(t, err)
		var shown []any
		require.NoError(t, json.Unmarshal(resolved.HideJSON(quoted), &shown))
		if utf8.ValidString(secret) {
			require.NotContains(t, shown[0], secret)
		}
	})
}

func TestOnlyTheMachinesOwnURILogsInAsTheMachine(t *testing.T) {
	const uri = "mongodb://db/?authMechanism=MONGODB-AWS"
	set := Set{"p": func(_, key string) (string, error) { return map[string]string{"uri": uri, "kind": "AWS"}[key], nil }}
	for text, allowed := range map[string]bool{
		"  ${p:uri}\r\n": true, "mongodb://db/?authMechanism=SCRAM-SHA-256": true,
		uri: false, "mongodb://db/?authMechanism=MONGODB-${p:kind}": false, "${p:uri}&tls=false": false,
		"mongodb+srv://a:b?c@db/?w=1;AUTH%4dechanism=mongodb%2Doidc": false,
	} {
		_, err := set.Resolve(config.Values{"k": text})
		require.Equal(t, allowed, err == nil, text)
		require.Equal(t, allowed, !fault.Is(err), text)
	}
}

package access

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

const plain = "0123456789abcdef"

func identify(all Credentials, authorization string) Caller {
	caller, _ := all.Identify(&http.Request{Header: http.Header{"Authorization": {authorization}}})
	return caller
}

func TestCredentials(t *testing.T) {
	secret, line, err := Issue("ann", Operate|Failover)
	require.NoError(t, err)
	require.NotContains(t, line, secret)
	all, err := ParseCredentials("# staff\r\n\r\n" + line + " \r\n\tbob  Read , WORKER\t" + plain + "\r\ncy read Certificate")
	require.NoError(t, err)
	require.Equal(t, Caller{"ann", Operate | Failover}, identify(all, "bearer "+secret))
	require.Equal(t, Caller{"bob", Read | Worker}, identify(all, "Bearer "+plain))
	for _, wrong := range []string{"", "Bearer", "Bearer certificate", "Basic Y3k6", plain, "Bearer " + line[len(line)-71:]} {
		require.Zero(t, identify(all, wrong), wrong)
	}

	for text, cause := range map[string]string{
		"": "admits nobody", "\nann " + plain: "line 2: write NAME", "ann " + plain + " read": "rights are",
		"ann read short": "at least 16", "ann read sha256:" + plain: "64 hex", "a:b read " + plain: "a name",
		"ann read " + plain + "\nbob operate " + plain: "secret of line 1",
	} {
		_, err := ParseCredentials(text)
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), plain)
	}
}

func FuzzCredentials(f *testing.F) {
	f.Add("ann read,operate " + plain + "\r\n# x\nw worker certificate")
	f.Fuzz(func(t *testing.T, text string) {
		all, _ := ParseCredentials(text)
		for _, c := range all {
			require.NotZero(t, c.Rights)
			require.Regexp(t, namePattern, c.Name)
		}
		require.Zero(t, identify(all, ""))
		require.Zero(t, identify(all, "Bearer "))
	})
}

package units

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

func TestReadsWhatPeopleWrite(t *testing.T) {
	for _, c := range []struct {
		into       pflag.Value
		text, want string
	}{
		{new(Bytes), " 100 gb\r\n", "100 GB"},
		{new(Bytes), "1GiB", "1.07 GB"},
		{new(Bytes), "1.05TB", "1,050 GB"},
		{new(Rate), "240 GB/day", "10 GB/h"},
		{new(Rate), "8Mbit/s", "3.6 GB/h"},
		{new(Seconds), "7D", "7 days"},
		{new(Seconds), "1h30m", "90 min"},
		{new(Seconds), "0", "0 s"},
	} {
		require.NoError(t, c.into.Set(c.text))
		require.Equal(t, c.want, c.into.String())
	}
}

func TestRefusesWhatIsAmbiguousOrAbsurd(t *testing.T) {
	for _, into := range []pflag.Value{new(Bytes), new(Rate), new(Seconds)} {
		for _, text := range []string{"", "100", "-5GB", "-5h", "NaN", "1,5GB", "5GB/fortnight", strings.Repeat("9", 400) + "GB"} {
			require.ErrorContains(t, into.Set(text), "such as", "%s %q", into.Type(), text)
		}
	}
}

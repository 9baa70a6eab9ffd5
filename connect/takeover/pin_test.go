package takeover

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/config"
)

func TestOnlyASourceThatWouldStartFromNowGetsAStartTime(t *testing.T) {
	for _, c := range []struct {
		move Move
		want string
	}{
		{Move{values: config.Values{}}, "timestamp"},
		{Move{values: config.Values{startupMode: " Latest"}}, "timestamp"},
		{Move{values: config.Values{}, Offsets: 1}, ""},
		{Move{values: config.Values{"copy.existing": "TRUE"}}, ""},
		{Move{values: config.Values{startupMode: "copy_existing"}}, "copy_existing"},
	} {
		c.move.pinStart()
		require.Equal(t, c.want, c.move.values[startupMode])
	}
}

func TestVersionsMapToFormats(t *testing.T) {
	for version, want := range map[string]string{"1.13.0": "2.0", "2.1.0": "2.0", "r2.2.0": "2.2", "3.1.0-SNAPSHOT": "3.0", "undefined": ""} {
		require.Equal(t, want, formatOf(version), version)
	}
}

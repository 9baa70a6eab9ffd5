package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/lifeboat-dr/lifeboat/connect/client"
)

// apiFlags are the flags by which a command reaches the site's API.
type apiFlags struct{ options client.Options }

func (f *apiFlags) declare(flags *pflag.FlagSet) {
	f.options.URLs = []string{client.DefaultURL}
	f.options.Declare(flags, "api", "the site's API")
}

func (f *apiFlags) client() (*client.Client, error) {
	api, err := client.New(f.options)
	if err != nil {
		return nil, fmt.Errorf("--api: %w", err)
	}
	return api, nil
}

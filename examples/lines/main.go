// Command lines is lifeboat's runtime with two connectors of its own: one
// follows a text file into a topic, and one appends a topic to a file.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/lifeboat-dr/lifeboat/cmd/cli"
	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
)

func main() {
	os.Exit(cli.Run(cli.Root(connect.Catalog{lineSource, lineSink})))
}

var fileKey = config.String("file").Required().Doc("The file, within the worker's working directory.").
	Check(func(name string) error {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("must lie within the worker's working directory, and %q does not", name)
		}
		return nil
	})

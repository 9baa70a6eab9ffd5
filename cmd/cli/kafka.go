package cli

import (
	"cmp"

	"github.com/lifeboat-dr/lifeboat/connect/provider"
	"github.com/lifeboat-dr/lifeboat/internal/kafka/security"
)

// openKafkaConfig refuses credentials that a placeholder could read, since a
// connector may send what it reads to any address.
func openKafkaConfig(path string, providers provider.Set) (*security.Source, error) {
	source, err := security.Open(path)
	if err != nil {
		return nil, err
	}
	files, err := source.SecretFiles()
	return source, cmp.Or(keepOutOfReach(providers, files...), err)
}

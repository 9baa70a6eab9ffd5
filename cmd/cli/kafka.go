package cli

import (
	"fmt"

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
	for _, file := range files {
		if providers.Reaches(file) {
			return nil, fmt.Errorf("a connector's placeholders could read %s: move it out of the allowed paths, or narrow them", file)
		}
	}
	return source, err
}

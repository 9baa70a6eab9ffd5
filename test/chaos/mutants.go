package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

// Mutant is lifeboat with one safeguard taken out. The suite must catch it.
type Mutant struct {
	Name string
	// faults are those that the safeguard is for.
	faults *regexp.Regexp
	file   string
	// edits are pairs of a text and what replaces it.
	edits []string
}

// Mutants lists them.
var Mutants = []Mutant{
	{"no fencing", regexp.MustCompile(`two owners.* the sink`), "sink/store.go", []string{
		`, {Key: "revision", Value: s.checkpoint.Revision}}`, `}`,
		`if seen.Generation > generation {`, `if false {`,
	}},
	{"no sequence check", regexp.MustCompile(`unread records deleted`), "sink/merger.go", []string{
		"\tfirst := &m.partitions[0].head\n",
		`first := &m.partitions[0].head
		if slices.ContainsFunc(m.partitions, func(p *partition) bool { return p.head.Run == m.place.Run }) {
			m.place.Seq++
			return m.next(ctx)
		}
		`,
	}},
	{"checkpoint apart from its writes", regexp.MustCompile(`SIGKILL of the sink|commit's outcome|fail as in an election`), "sink/store.go", []string{
		"\t\terr = s.catalog.save(ctx)\n",
		"err = errors.Join(s.catalog.save(ctx), s.session.CommitTransaction(ctx), s.session.StartTransaction())\n",
	}},
}

// Build builds the mutant into dir, from a patched copy of one file.
func (m Mutant) Build(ctx context.Context, dir string) (string, error) {
	root, err := servers.ModuleRoot()
	if err != nil {
		return "", err
	}
	text, err := m.patched(root)
	if err != nil {
		return "", err
	}
	name := strings.ReplaceAll(m.Name, " ", "-")
	patched, overlay := filepath.Join(dir, name+".go"), filepath.Join(dir, name+".json")
	mapping, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(root, m.file): patched}})
	if err := errors.Join(err, os.WriteFile(patched, []byte(text), 0o600), os.WriteFile(overlay, mapping, 0o600)); err != nil {
		return "", err
	}
	return Build(ctx, dir, name, "-overlay", overlay)
}

func (m Mutant) patched(root string) (string, error) {
	original, err := os.ReadFile(filepath.Join(root, m.file))
	text := string(original)
	for i := 0; i < len(m.edits) && err == nil; i += 2 {
		if strings.Count(text, m.edits[i]) != 1 {
			err = fmt.Errorf("%s no longer holds %q once: bring the mutant %q up to date", m.file, m.edits[i], m.Name)
		}
		text = strings.Replace(text, m.edits[i], m.edits[i+1], 1)
	}
	return text, err
}

// Catch runs a built mutant, and gives the violation that it was caught by. Being slow does not count.
func (r *Rig) Catch(ctx context.Context, m Mutant, options Options) (caught string, err error) {
	options.Only, options.Plain, options.Rounds, options.Survived = m.faults.MatchString, true, 40, nil
	switch err := r.Run(ctx, options); {
	case errors.Is(err, ErrViolation) && !errors.Is(err, errLate):
		return err.Error(), nil
	case err != nil:
		return "", err
	}
	return "", fmt.Errorf("the mutant %q was not caught", m.Name)
}

package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/recovery"
)

func failbackCommand() *cobra.Command {
	var (
		o    operation
		path string
	)
	cmd := &cobra.Command{
		Use: "failback", Short: "After a failover, make the old PROD the standby", Args: cobra.NoArgs,
		Example: "  lifeboat failback --stranded-file stranded.jsonl",
		RunE: func(cmd *cobra.Command, _ []string) error {
			promoted, err := o.atPromoted(cmd.Context())
			if err == nil && o.other == "" {
				err = errors.New("a failback needs both --prod and --dr")
			}
			if promoted {
				o.site, o.other = o.other, o.site
			}
			if err = cmp.Or(err, o.fill()); err != nil {
				return err
			}
			rehearse := func() (recovery.Operation, error) { return o.start(cmd.Context(), recovery.Failback, true) }
			return o.confirmed(cmd, rehearse, func() (recovery.Operation, error) {
				plan, err := rehearse()
				if err != nil || plan.State != recovery.Succeeded {
					return plan, err
				}
				if slices.Contains(plan.Steps, recovery.Step{Title: recovery.SaveStrandedStep}) {
					if err := saveStranded(cmd, &o, cmp.Or(path, time.Now().UTC().Format("stranded-20060102-150405.jsonl"))); err != nil {
						return plan, err
					}
				}
				return o.complete(cmd, recovery.Failback)
			})
		},
	}
	cmd.Flags().StringVar(&path, "stranded-file", "", "new `file` for the writes that only the old PROD has (default stranded-DATE-TIME.jsonl)")
	o.declareMirror(cmd)
	o.declare(cmd)
	return cmd
}

// saveStranded leaves the file whole or absent.
func saveStranded(cmd *cobra.Command, o *operation, path string) error {
	part, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".part-*")
	if err != nil {
		return fmt.Errorf("give --stranded-file a name in a folder that you can write to: %w", err)
	}
	defer os.Remove(part.Name())
	sum := sha256.New()
	both := io.MultiWriter(part, sum)
	trailer, err := recovery.ReadLines(cmd.Context(), o.clients[o.site], "/stranded", o.order, func(line []byte) error {
		_, err := both.Write(line)
		return err
	})
	if err = errors.Join(err, part.Sync(), part.Close()); err == nil {
		err = keepAs(path, part.Name(), sum.Sum(nil))
	}
	if err != nil {
		return fmt.Errorf("save the stranded writes: %w", err)
	}
	o.order.Receipt = trailer.Receipt
	noteStranded(cmd.ErrOrStderr(), path, trailer)
	return nil
}

// keepAs never overwrites a file, which may hold the only copy of earlier writes.
// One with the same lines is from an attempt that was interrupted.
func keepAs(path, part string, sum []byte) error {
	earlier, err := os.Open(path) //nolint:gosec // The operator names the file.
	if errors.Is(err, fs.ErrNotExist) {
		return os.Rename(part, path)
	}
	if err != nil {
		return err
	}
	defer earlier.Close()
	other := sha256.New()
	if _, err := io.Copy(other, earlier); err != nil || bytes.Equal(other.Sum(nil), sum) {
		return err
	}
	return fmt.Errorf("%s holds other lines, and is never overwritten; give --stranded-file a new name", path)
}

func noteStranded(w io.Writer, path string, trailer recovery.Trailer) {
	if trailer.Compared {
		writeLine(w, "The oplog cannot tell which writes are stranded, so all that the repair will change is in %s: %d lines.", path, trailer.Lines)
	} else {
		writeLine(w, "%d stranded writes are in %s.", trailer.Lines, path)
	}
}

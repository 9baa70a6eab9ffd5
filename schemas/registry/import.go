package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
)

// codeIDMismatch comes from a registry whose subject has the schema under another id.
const codeIDMismatch = 42207

// rejected reports whether the registry understood a request and said no.
func rejected(err error) bool {
	status := httpStatus(err)
	return status == http.StatusNotFound || status == http.StatusConflict || status == http.StatusUnprocessableEntity
}

// place gives the registry v under its own id, subject and version. It
// reports false if that place belongs to another id.
func (c *Client) place(ctx context.Context, v version) (bool, error) {
	// Another mirror task may end IMPORT mode under us, so one refusal proves nothing.
	const tries = 5
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval = 100 * time.Millisecond
	placed, err := backoff.Retry(ctx, func() (bool, error) {
		placed, err := c.tryToPlace(ctx, v)
		if err != nil && !rejected(err) {
			return false, backoff.Permanent(err)
		}
		return placed, err
	}, backoff.WithBackOff(pause), backoff.WithMaxTries(tries))
	if rejected(err) {
		return false, &fault.Error{
			Code: "registry.import_refused", Msg: fmt.Sprintf("schema %d cannot be carried", v.ID), Err: err,
			Remedy: "let that registry put the subject in IMPORT mode, or import the schema there by hand under the same id; then restart the connector",
		}
	}
	return placed, err
}

func (c *Client) tryToPlace(ctx context.Context, v version) (placed bool, err error) {
	if held, found, err := c.at(ctx, slotOf(v.SubjectSchema)); err != nil || found {
		return found && held.ID == v.ID, err
	}
	restore, err := c.enterImport(ctx, v.Subject)
	if err != nil {
		return false, c.failed("set subject "+v.Subject+" to IMPORT", err)
	}
	id, err := c.api.RegisterSchema(ctx, v.Subject, v.Schema, v.ID, v.Version)
	if errorCode(err) == codeIDMismatch {
		err = nil
	}
	// Even a mirror that is being stopped must not leave the subject in IMPORT.
	err = errors.Join(err, restore(context.WithoutCancel(ctx)))
	return id == v.ID, c.failed("import into subject "+v.Subject, err)
}

// enterImport puts a subject in IMPORT mode and returns how to undo that.
func (c *Client) enterImport(ctx context.Context, subject string) (restore func(context.Context) error, err error) {
	before := c.api.Mode(ctx, subject)[0]
	switch {
	case httpStatus(before.Err) == http.StatusNotFound:
		restore = func(ctx context.Context) error {
			if err := c.api.ResetMode(ctx, subject)[0].Err; httpStatus(err) != http.StatusNotFound {
				return err
			}
			return nil
		}
	case before.Err != nil:
		return nil, before.Err
	case before.Mode == sr.ModeImport: // whoever set it ends it
		return func(context.Context) error { return nil }, nil
	default:
		restore = func(ctx context.Context) error { return c.api.SetMode(ctx, before.Mode, subject)[0].Err }
	}
	if err := c.api.SetMode(sr.WithParams(ctx, sr.Force), sr.ModeImport, subject)[0].Err; err != nil {
		// The mode may have been set all the same.
		return nil, errors.Join(err, restore(context.WithoutCancel(ctx)))
	}
	return restore, nil
}

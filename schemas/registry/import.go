package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v7"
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
	if err = backoff.LastError(err); rejected(err) {
		return false, &fault.Error{
			Code: "registry.import_refused", Msg: fmt.Sprintf("schema %d cannot be carried", v.ID), Err: err,
			Remedy: "let that registry put the subject in IMPORT mode, or import the schema there by hand under the same id; then restart the connector",
		}
	}
	return placed, err
}

func (c *Client) tryToPlace(ctx context.Context, v version) (placed bool, err error) {
	held, found, err := c.at(ctx, slotOf(v.SubjectSchema))
	if err != nil {
		return false, err
	}
	if !found {
		// The built-in registry takes this in any mode, so a kill leaves nothing to undo.
		held.ID, err = c.importVersion(sr.WithParams(ctx, sr.Force), v)
		if rejected(err) {
			held.ID, err = c.importInMode(ctx, v)
		}
	}
	if err == nil {
		err = c.endImport(ctx, v.Subject)
	}
	return held.ID == v.ID, c.failed("import into subject "+v.Subject, err)
}

func (c *Client) importVersion(ctx context.Context, v version) (id int, err error) {
	if id, err = c.api.RegisterSchema(ctx, v.Subject, v.Schema, v.ID, v.Version); errorCode(err) == codeIDMismatch {
		return unset, nil
	}
	return id, err
}

// importInMode is for a registry that takes an id only in IMPORT mode.
func (c *Client) importInMode(ctx context.Context, v version) (id int, err error) {
	before := c.api.Mode(ctx, v.Subject)[0]
	if before.Err != nil && httpStatus(before.Err) != http.StatusNotFound {
		return unset, before.Err
	}
	if err = c.api.SetMode(sr.WithParams(ctx, sr.Force), sr.ModeImport, v.Subject)[0].Err; err == nil {
		id, err = c.importVersion(ctx, v)
	}
	// Even a mirror that is being stopped puts the mode back.
	ctx = context.WithoutCancel(ctx)
	if before.Err == nil && before.Mode != sr.ModeImport {
		return id, errors.Join(err, c.api.SetMode(ctx, before.Mode, v.Subject)[0].Err)
	}
	return id, errors.Join(err, c.endImport(ctx, v.Subject))
}

// endImport takes a subject out of an IMPORT mode of its own, which a killed
// mirror may have left. A mirror that may not change modes has left none.
func (c *Client) endImport(ctx context.Context, subject string) error {
	mode := c.api.Mode(ctx, subject)[0]
	if mode.Err == nil && mode.Mode == sr.ModeImport {
		mode = c.api.ResetMode(ctx, subject)[0]
	}
	if status := httpStatus(mode.Err); status == http.StatusNotFound || status == http.StatusForbidden {
		return nil
	}
	return mode.Err
}

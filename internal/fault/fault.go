// Package fault holds the error that only a person can clear. Every other
// error is taken as transient, and the work that returned it is tried again.
package fault

import "errors"

// Error stops a task. It names what happened and what to do about it.
type Error struct {
	// Code is stable and dotted, such as "source.history_lost".
	Code   string `json:"code"`
	Msg    string `json:"message"`
	Remedy string `json:"remedy"`
	// Err is the underlying error, if there is one.
	Err error `json:"-"`
}

func (e *Error) Error() string {
	text := e.Code + ": " + e.Msg
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text + ". Remedy: " + e.Remedy
}

func (e *Error) Unwrap() error { return e.Err }

// Is reports whether err needs a person, so that trying again cannot help.
func Is(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

package control

import "fmt"

// Reason classifies a RefusalError.
type Reason int

// The reasons for which the control plane refuses a call.
const (
	Invalid Reason = iota + 1
	NotFound
	Conflict
	// Unavailable means that the same call may succeed later.
	Unavailable
)

// RefusalError is the error of a call to the control plane. It holds no secret.
type RefusalError struct {
	Reason Reason
	Msg    string
}

func (r *RefusalError) Error() string { return r.Msg }

func refuse(reason Reason, format string, args ...any) error {
	return &RefusalError{Reason: reason, Msg: fmt.Sprintf(format, args...)}
}

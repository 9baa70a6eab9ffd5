package control

import "fmt"

// Reason classifies a Refusal.
type Reason int

// The reasons for which the control plane refuses a call.
const (
	Invalid Reason = iota + 1
	NotFound
	Conflict
	// Unavailable means that the same call may succeed later.
	Unavailable
)

// Refusal is the error of a call to the control plane. It holds no secret.
type Refusal struct {
	Reason Reason
	Msg    string
}

func (r *Refusal) Error() string { return r.Msg }

func refuse(reason Reason, format string, args ...any) error {
	return &Refusal{Reason: reason, Msg: fmt.Sprintf(format, args...)}
}

package registry

import "fmt"

// Confluent's error codes. The first three digits are the HTTP status.
const (
	codeBadRequest        = 400
	codeBodyTooLarge      = 413
	codeNoSubject         = 40401
	codeNoVersion         = 40402
	codeNoSchema          = 40403
	codeSubjectDeleted    = 40404
	codeSubjectNotDeleted = 40405
	codeVersionDeleted    = 40406
	codeVersionNotDeleted = 40407
	codeNoConfig          = 40408
	codeNoMode            = 40409
	codeIncompatible      = 409
	codeBadSchema         = 42201
	codeBadVersion        = 42202
	codeBadLevel          = 42203
	codeBadMode           = 42204
	codeNotPermitted      = 42205
	codeReferenced        = 42206
	codeBadSubject        = 42208
	codeTooLarge          = 42209
	codeStore             = 50001
	codeTimeout           = 50002
)

// apiError is the body of every reply that is not a success.
type apiError struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func refuse(code int, format string, args ...any) error {
	const maxMessage = 8 << 10 // messages may quote the request
	message := fmt.Sprintf(format, args...)
	return &apiError{Code: code, Message: message[:min(len(message), maxMessage)]}
}

func (e *apiError) Error() string { return e.Message }

func (e *apiError) status() int {
	if e.Code > 999 {
		return e.Code / 100
	}
	return e.Code
}

package onceward

import (
	"context"
	"errors"
	"io/fs"
)

// Kind says what to do about an [Error]. Test for one with [errors.Is].
type Kind string

const (
	// ErrInvalid means: fix the call or the input.
	ErrInvalid Kind = "invalid"
	// ErrUnavailable means: try again as it is.
	ErrUnavailable Kind = "unavailable"
	// ErrRefused means: fix the storage, then try again. Nothing is lost.
	ErrRefused Kind = "refused"
	// ErrDamaged means that trying again cannot help: repair it, restore the bytes or roll back.
	ErrDamaged Kind = "damaged"
	// ErrConflict means that the target holds other bytes.
	ErrConflict Kind = "conflict"
	// ErrFenced means that a newer writer has taken over: stop.
	ErrFenced Kind = "fenced"
	// ErrIndeterminate means: choose how to settle it.
	ErrIndeterminate Kind = "indeterminate"
)

func (k Kind) Error() string { return string(k) }

// Code says what happened. Test for one with errors.Is(err, onceward.Code("published")). Later versions may add codes.
type Code string

func (c Code) Error() string { return string(c) }

// Error is why a call failed. It wraps the error of a context, a [Store] or a reader that led to it.
//
// For [errors.Is] it is its Kind and its Code. The codes not-found, denied and target-differs are also
// [fs.ErrNotExist], [fs.ErrPermission] and [fs.ErrExist].
type Error struct {
	Kind Kind
	Code Code
	// Object is the path or URL that it is about. It may be empty.
	Object string
	// Message is one line for people, with the object, the cause and the remedy.
	Message string
	// Remedy is the next step, alone.
	Remedy string
	// Mismatch is nil unless a length or a checksum was not as expected.
	Mismatch *Mismatch

	cause error
}

// Mismatch is a length or a checksum that was not as expected.
type Mismatch struct {
	Expected, Found uint64
}

func (e *Error) Error() string { return e.Message }

// Unwrap gives the error that led to this one, if there is any.
func (e *Error) Unwrap() error { return e.cause }

// Is serves [errors.Is].
func (e *Error) Is(target error) bool {
	switch target {
	case e.Kind, e.Code:
		return true
	case fs.ErrNotExist:
		return e.Code == "not-found"
	case fs.ErrPermission:
		return e.Code == "denied"
	case fs.ErrExist:
		return e.Code == "target-differs"
	}
	return false
}

func newError(kind Kind, code Code, problem, remedy string, cause error) *Error {
	return &Error{Kind: kind, Code: code, Message: problem + ". Next: " + remedy, Remedy: remedy, cause: cause}
}

func invalid(problem string, cause error) *Error {
	return newError(ErrInvalid, "bad-argument", problem, "correct it and try again", cause)
}

func interrupted(ctx context.Context) *Error {
	problem := "the work was stopped before its end: " + context.Cause(ctx).Error()
	return newError(ErrUnavailable, "interrupted", problem, "run it again to resume", contextError(ctx))
}

func contextError(ctx context.Context) error {
	return errors.Join(ctx.Err(), context.Cause(ctx))
}

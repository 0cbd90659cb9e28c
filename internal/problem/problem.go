// Package problem marks errors with the two things that the command line needs from them:
// whether the user's input is at fault, and what to do next.
package problem

import (
	"errors"
	"fmt"
)

// ErrInput is matched by every error from Input.
var ErrInput = errors.New("bad input")

type inputError struct{ error }

func (e inputError) Is(target error) bool { return target == ErrInput }

func (e inputError) Unwrap() error { return e.error }

type advisedError struct {
	error
	next string
}

func (e advisedError) Unwrap() error { return e.error }

// Input formats an error for bad usage, or for a file that cannot be understood. It ends in exit code 2.
func Input(format string, args ...any) error {
	return inputError{fmt.Errorf(format, args...)}
}

// IsInput reports whether err, or an error that it wraps, came from Input.
func IsInput(err error) bool {
	return errors.Is(err, ErrInput)
}

// WithNext attaches the next step to err. A nil err stays nil.
func WithNext(err error, next string) error {
	if err == nil {
		return nil
	}
	return advisedError{err, next}
}

// Next returns the outermost next step attached to err, or "".
func Next(err error) string {
	var advised advisedError
	if errors.As(err, &advised) {
		return advised.next
	}
	return ""
}

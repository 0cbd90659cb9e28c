package report

import (
	"context"

	"github.com/vks-airlock/vks-airlock/internal/problem"
)

// Describe turns what ended a command into its report's Error, with the next step. It returns nil for nil.
// An error that is neither the input's fault nor an interruption is of the kind otherwise.
func Describe(ctx context.Context, err error, otherwise ErrorKind) *Error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return &Error{Kind: Interrupted, Message: "interrupted", Next: "run the same command again to continue"}
	case problem.IsInput(err):
		otherwise = BadInput
	}
	return &Error{Kind: otherwise, Message: err.Error(), Next: problem.Next(err)}
}

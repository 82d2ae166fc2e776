//go:build !unix

package cli

import (
	"context"
	"io"
)

// awaitClosedPipe cannot tell here, so the next write does.
func awaitClosedPipe(context.Context, io.Writer) bool { return false }

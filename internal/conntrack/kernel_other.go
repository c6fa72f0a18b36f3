//go:build !linux

package conntrack

import (
	"context"
	"errors"
)

// DumpKernel needs Linux.
func DumpKernel(context.Context, func(Entry)) error { return errors.ErrUnsupported }

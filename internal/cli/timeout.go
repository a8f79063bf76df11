package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/recatalog/recatalog/internal/fault"
)

// withTimeout ends a command by --timeout. It notes what is in progress first, since stopping makes all that end.
func (a *app) withTimeout(ctx context.Context, action func(context.Context) error) error {
	if a.flags.timeout == 0 {
		return action(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(a.flags.timeout, func() {
		parts := append([]string{fmt.Sprintf("the timeout of %s ran out", a.flags.timeout)}, a.progress.Unfinished()...)
		if t := a.transport.Load(); t != nil {
			if hosts := t.Busy(); len(hosts) > 0 {
				parts = append(parts, "requests were open to "+strings.Join(hosts, ", "))
			}
		}
		cancel(errors.New(strings.Join(parts, "; ")))
	})
	defer timer.Stop()
	err := action(ctx)
	_, isReported := errors.AsType[reported](err)
	if err != nil && ctx.Err() != nil && !errors.Is(err, errHeld) && !isReported {
		return fault.Stopped(ctx)
	}
	return err
}

package client

import (
	"context"
	"fmt"

	"cortex/client/shell"
	"cortex/lib/wire"
)

// background starts a command that outlives the action.
func (c *client) background(ctx context.Context, command string) (*wire.BashResult, error) {
	process, err := c.shells.Start(context.WithoutCancel(ctx), shell.Command{Script: "exec >/dev/null 2>&1; " + command})
	if err != nil {
		return nil, err
	}
	go process.Wait()
	return &wire.BashResult{Stdout: fmt.Sprintf("Background process started with PID %d", process.PID())}, nil
}

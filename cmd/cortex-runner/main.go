// Cortex-runner runs coding agents, and keeps their sessions.
package main

import (
	"context"
	"flag"
	"os"

	"cortex/lib/runner"
	"cortex/lib/runner/proctree"
	"cortex/lib/service"
)

func main() {
	proctree.KeepIfAsked()

	var options runner.Options
	flags := flag.NewFlagSet("cortex-runner", flag.ContinueOnError)
	options.Register(flags)
	os.Exit(service.Main(flags, func(ctx context.Context, d *service.Daemon) error { return runner.Run(ctx, d, options) }))
}

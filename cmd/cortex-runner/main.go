// Cortex-runner runs coding agents, and keeps their sessions.
package main

import (
	"context"
	"flag"
	"os"
	"time"

	"cortex/lib/runner"
	"cortex/lib/runner/proctree"
	"cortex/lib/service"
)

func main() {
	proctree.KeepIfAsked()

	var options runner.Options
	flags := flag.NewFlagSet("cortex-runner", flag.ContinueOnError)
	flags.StringVar(&options.Claude, "claude", "", "the Claude Code `program` (default: the checkout's, else the one on PATH)")
	flags.DurationVar(&options.EngineIdle, "engine-idle", 15*time.Minute, "how long to keep an engine that has nothing to do")
	os.Exit(service.Main(flags, func(ctx context.Context, d *service.Daemon) error { return runner.Run(ctx, d, options) }))
}

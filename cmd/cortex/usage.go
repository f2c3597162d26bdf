package main

import (
	"context"
	"flag"
	"fmt"
	"time"

	"github.com/peterbourgon/ff/v3/ffcli"

	"cortex/lib/api"
)

func usageCommand(runner *api.Runner) *ffcli.Command {
	flags := newFlags("usage")
	cached := flags.Bool("cached", false, "show the last reading, and ask no vendor")
	asJSON := jsonFlag(flags)
	return &ffcli.Command{
		Name:        "usage",
		ShortUsage:  "cortex usage [PROVIDER] [--cached] [--json]",
		ShortHelp:   "show each provider's limits, spend and waiting work",
		LongHelp:    "Reads the Claude and Codex subscriptions. As a PROVIDER, claude means anthropic, and codex openai-codex.",
		FlagSet:     flags,
		Subcommands: []*ffcli.Command{resumeCommand(runner), thresholdCommand(runner), resetCommand(runner)},
		Exec: withProvider(flags, func(ctx context.Context, provider string) error {
			list := runner.RefreshUsage
			if *cached {
				list = runner.Usage
			}
			rows, err := list(ctx, provider)
			if err != nil {
				return err
			}
			if *asJSON {
				return printRows(rows, true, "", nil)
			}
			_, err = fmt.Print(printable(api.UsageText(rows, time.Now()), "\n"))
			return err
		}),
	}
}

// withProvider adapts a command that takes at most one.
func withProvider(flags *flag.FlagSet, run func(ctx context.Context, provider string) error) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		args, err := operands(flags, args)
		switch {
		case err != nil:
			return err
		case len(args) > 1:
			return usagef("unexpected argument %q", args[1])
		case len(args) == 0:
			return run(ctx, "")
		case args[0] == "": // an unset variable must not mean all
			return usagef("the provider's name is empty")
		}
		return run(ctx, api.ProviderNamed(args[0]))
	}
}

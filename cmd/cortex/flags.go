package main

import (
	"context"
	"flag"
)

func newFlags(command string) *flag.FlagSet { return flag.NewFlagSet(command, flag.ContinueOnError) }

func jsonFlag(flags *flag.FlagSet) *bool { return flags.Bool("json", false, "print JSON Lines") }

// operands returns a command's arguments once it has parsed the flags that stand among them, as in
// `cortex stop ID --json`. Whatever follows "--" is an argument.
func operands(flags *flag.FlagSet, args []string) ([]string, error) {
	var found []string
	for len(args) > 0 {
		found, args = append(found, args[0]), args[1:]
		if err := flags.Parse(args); err != nil {
			return nil, exitStatus(statusUsage) // the flag package has said why
		}
		rest := flags.Args()
		if taken := len(args) - len(rest); taken > 0 && args[taken-1] == "--" {
			return append(found, rest...), nil
		}
		args = rest
	}
	return found, nil
}

// noOperands adapts a command that takes only flags.
func noOperands(run func(context.Context) error) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			return usagef("unexpected argument %q", args[0])
		}
		return run(ctx)
	}
}

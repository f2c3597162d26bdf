package main

import (
	"context"
	"flag"
	"fmt"
	"syscall"

	"github.com/peterbourgon/ff/v3/ffcli"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/service"
)

func authCommand(dir home.Dir, runner *api.Runner) *ffcli.Command {
	return &ffcli.Command{
		Name:        "auth",
		ShortUsage:  "cortex auth COMMAND",
		ShortHelp:   "log the agents in",
		FlagSet:     newFlags("auth"),
		Subcommands: []*ffcli.Command{loginCommand(dir, runner)},
		Exec: func(_ context.Context, args []string) error {
			if len(args) == 0 {
				return flag.ErrHelp
			}
			return usagef("unknown command %q; `cortex auth -h` lists them", args[0])
		},
	}
}

func loginCommand(dir home.Dir, runner *api.Runner) *ffcli.Command {
	flags := newFlags("login")
	backend := flags.String("backend", "", "the `engine` to log in (default claude)")
	return &ffcli.Command{
		Name:       "login",
		ShortUsage: "cortex auth login [--backend B]",
		ShortHelp:  "run the engine's own login for Cortex",
		FlagSet:    flags,
		Exec: func(ctx context.Context, args []string) error {
			if len(args) > 0 {
				return usagef("login takes no arguments")
			}
			login, err := runner.LoginCommand(ctx, *backend)
			if err != nil {
				return err
			}
			say("%s", login.Note)
			env := append((&service.Daemon{Home: dir}).ChildEnv(), login.Env...)
			// The login takes this process's place, and with it the terminal, signals and exit status.
			return fmt.Errorf("run %s: %w", login.Argv[0], syscall.Exec(login.Argv[0], login.Argv, env))
		},
	}
}

package main

import (
	"context"
	"fmt"

	"github.com/peterbourgon/ff/v3/ffcli"

	"cortex/lib/version"
)

func versionCommand() *ffcli.Command {
	flags := newFlags("version")
	asJSON := jsonFlag(flags)
	return &ffcli.Command{
		Name:       "version",
		ShortUsage: "cortex version [--json]",
		ShortHelp:  "print the version",
		FlagSet:    flags,
		Exec: noOperands(func(context.Context) error {
			if *asJSON {
				return printJSON(map[string]string{"version": version.String})
			}
			_, err := fmt.Println("cortex", version.String)
			return err
		}),
	}
}

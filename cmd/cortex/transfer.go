package main

import (
	"github.com/peterbourgon/ff/v3/ffcli"

	"cortex/lib/home"
)

func transferCommands(dir home.Dir) []*ffcli.Command {
	gateway := guardedGateway(dir)
	return []*ffcli.Command{cpCommand(gateway), forwardCommand(gateway)}
}

package main

import (
	"github.com/peterbourgon/ff/v3/ffcli"

	"cortex/lib/api"
	"cortex/lib/home"
)

func transferCommands(dir home.Dir) []*ffcli.Command {
	gateway := api.NewGateway(dir)
	return []*ffcli.Command{cpCommand(gateway), forwardCommand(gateway)}
}

package main

import (
	"github.com/peterbourgon/ff/v3/ffcli"

	"cortex/lib/home"
)

// agentCommands are the commands that speak to the runner.
func agentCommands(home.Dir) []*ffcli.Command { return nil }

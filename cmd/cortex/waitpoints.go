package main

import (
	"github.com/peterbourgon/ff/v3/ffcli"

	"cortex/lib/api"
	"cortex/lib/home"
)

func waitpointsCommand(*api.Runner) *ffcli.Command       { return &ffcli.Command{Name: "waitpoints"} }
func signalCommand(home.Dir, *api.Runner) *ffcli.Command { return &ffcli.Command{Name: "signal"} }

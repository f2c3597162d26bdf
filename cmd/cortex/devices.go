package main

import (
	"cmp"
	"context"
	"strconv"

	"github.com/peterbourgon/ff/v3/ffcli"

	"cortex/lib/api"
)

func devicesCommand(gateway *api.Gateway) *ffcli.Command {
	flags := newFlags("devices")
	asJSON := jsonFlag(flags)
	return &ffcli.Command{
		Name:       "devices",
		ShortUsage: "cortex devices [--json]",
		ShortHelp:  "list the registered machines, and which are online",
		FlagSet:    flags,
		Exec: noOperands(func(ctx context.Context) error {
			devices, err := gateway.Devices(ctx)
			if err != nil {
				return err
			}
			return printRows(devices, *asJSON, "NAME STATE PLATFORM GPUS CONNECTED HEARD FOLDER", deviceCells)
		}),
	}
}

func deviceCells(d api.Device) []string {
	state := "offline"
	if d.Online {
		state = "online"
	}
	return []string{d.Name, state, cmp.Or(d.Platform, "-"), strconv.Itoa(d.GPUCount), ago(d.ConnectedAt), ago(d.LastHeartbeat), d.Dir}
}

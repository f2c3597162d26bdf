package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/peterbourgon/ff/v3/ffcli"

	"cortex/lib/home"
	"cortex/lib/metrics"
	"cortex/lib/service"
)

func metricsCommand(dir home.Dir) *ffcli.Command {
	flags := newFlags("metrics")
	serve := flags.Bool("systemd", false, "serve them on the port that cortex-metrics.socket passes in")
	return &ffcli.Command{
		Name:       "metrics",
		ShortUsage: "cortex metrics",
		ShortHelp:  "print figures on devices, commands, turns and spend for Prometheus",
		FlagSet:    flags,
		Exec: noOperands(func(ctx context.Context) error {
			if *serve {
				return exitStatus(service.MainWith(flag.NewFlagSet("cortex-metrics", flag.ContinueOnError), []string{"--systemd"}, metrics.Serve))
			}
			_, err := fmt.Print(metrics.New(dir).Text(ctx))
			return err
		}),
	}
}

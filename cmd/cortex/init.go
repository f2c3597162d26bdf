package main

import (
	"context"
	"flag"
	"strconv"
	"strings"

	"github.com/peterbourgon/ff/v3/ffcli"

	"cortex/lib/home"
	"cortex/lib/machines"
	"cortex/lib/setup"
)

const allowPlainHelp = "admit unencrypted ws:// from other machines, as older clients need"

func initCommand(dir home.Dir) *ffcli.Command {
	flags := newFlags("init")
	listen := flags.String("listen", "", "the `address` that devices connect to (at first "+setup.DefaultAddr+")")
	allowPlain := flags.Bool("allow-plain", false, allowPlainHelp)
	mcpAddr := flags.String("mcp-addr", "", "the loopback `address` that MCP clients connect to (at first "+setup.DefaultMCPAddr+")")
	webAddr := flags.String("web-addr", "", "the `address` of the dashboard (at first "+setup.DefaultWebAddr+")")
	return &ffcli.Command{
		Name:       "init",
		ShortUsage: "cortex init [--listen ADDR] [--allow-plain] [--web-addr ADDR] [--mcp-addr ADDR]",
		ShortHelp:  `set up a hub with this machine as the device "hub"; safe to repeat`,
		FlagSet:    flags,
		Exec: noOperands(func(ctx context.Context) error {
			settings := map[string]string{}
			if *listen != "" {
				addr, err := setup.ParseAddr(*listen)
				if err != nil {
					return usagef("--listen: %w", err)
				}
				settings[setup.AddrVariable] = addr
			}
			if *mcpAddr != "" {
				addr, err := setup.ParseLoopback(*mcpAddr)
				if err != nil {
					return usagef("--mcp-addr: %w", err)
				}
				if strings.HasSuffix(addr, ":0") {
					return usagef("--mcp-addr: systemd cannot listen on port 0; name one, as in %s", setup.DefaultMCPAddr)
				}
				settings[setup.MCPAddrVariable] = addr
			}
			if *webAddr != "" {
				addr, err := setup.ParseWebAddr(*webAddr)
				if err != nil {
					return usagef("--web-addr: %w", err)
				}
				if strings.HasSuffix(addr, ":0") {
					return usagef("--web-addr: systemd cannot listen on port 0; name one, as in %s", setup.DefaultWebAddr)
				}
				warnIfExposed(addr)
				settings[setup.WebAddrVariable] = addr
			}
			flags.Visit(func(f *flag.Flag) {
				if f.Name == "allow-plain" {
					settings[setup.PlainVariable] = strconv.FormatBool(*allowPlain)
				}
			})
			if err := initHome(dir, settings); err != nil {
				return err
			}
			return initUnits(ctx, dir)
		}),
	}
}

func initHome(dir home.Dir, settings map[string]string) error {
	if _, err := dir.Socket("lifecycle"); err != nil { // the longest name
		return err
	}
	if err := dir.MarkFormat(); err != nil {
		return err
	}
	made, err := setup.Token(dir)
	if err != nil {
		return err
	}
	if made {
		say("wrote a device token to %s", dir.Config(".env"))
	}
	if _, err := setup.MCPToken(dir); err != nil {
		return err
	}
	if env, _ := dir.Env(); settings[setup.AddrVariable] == "" && setup.InheritedAddr(env) != "" { // Token has read it
		settings[setup.AddrVariable] = setup.InheritedAddr(env)
	}
	for key, value := range settings {
		if err := dir.SetEnv(key, value); err != nil {
			return err
		}
		say("set %s to %s; a running hub needs a restart for it", key, value)
	}
	if made, err = setup.Registry(dir); err != nil {
		return err
	}
	if made {
		say(`wrote %s with this machine as "hub"`, machines.Path(dir))
	}
	say("note: an agent on this hub has your shell here and on every device, and runs its tools without asking, also as root")
	return nil
}

// Package runner wires cortex-runner together and routes its requests.
package runner

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"cortex/lib/home"
	"cortex/lib/runner/engine"
	"cortex/lib/runner/engine/claude"
	"cortex/lib/runner/proctree"
	"cortex/lib/runner/session"
	"cortex/lib/runner/skills"
	"cortex/lib/service"
)

const (
	unit           = "cortex-runner.service"
	defaultBackend = claude.Name
)

//go:embed instructions.md
var instructions string

// Options are the runner's flags.
type Options struct {
	Claude     string
	EngineIdle time.Duration
}

// Run serves until ctx ends, then ends every engine.
func Run(ctx context.Context, d *service.Daemon, options Options) error {
	if options.EngineIdle <= 0 {
		return fmt.Errorf("--engine-idle must be positive, not %s", options.EngineIdle)
	}
	var launcher proctree.Launcher
	if d.Systemd {
		launcher.BoundTo = unit
	}
	backends := engine.Backends{
		claude.Name: &claude.Backend{Home: d.Home, Program: options.Claude, Env: d.ChildEnv(), Launcher: launcher},
	}
	plugin, err := skills.Install(d.Home)
	if err != nil {
		return err
	}
	sessions, err := session.Open(ctx, session.Config{
		Home:           d.Home,
		Backends:       backends,
		DefaultBackend: defaultBackend,
		EngineIdle:     options.EngineIdle,
		Equip: func(spec *engine.Spec) {
			spec.Instructions, spec.Plugin = instructions, plugin
			spec.Tools = engine.MCPServer{
				Command: home.Sibling("cortex-mcp"),
				Args:    []string{"--session", spec.Session},
				Env:     map[string]string{"CORTEX_HOME": string(d.Home)},
			}
		},
	})
	if err != nil {
		return err
	}
	err = d.Serve(ctx, routes(sessions, backends), func() error {
		_, envErr := d.Home.Env()
		return errors.Join(envErr, sessions.Problem())
	})
	return errors.Join(err, sessions.Close())
}

// Package runner wires cortex-runner together and routes its requests.
package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/notice"
	"cortex/lib/runner/browser"
	"cortex/lib/runner/cost"
	"cortex/lib/runner/engine"
	"cortex/lib/runner/engine/child"
	"cortex/lib/runner/engine/claude"
	"cortex/lib/runner/engine/codex"
	"cortex/lib/runner/engine/pi"
	"cortex/lib/runner/live"
	"cortex/lib/runner/outfit"
	"cortex/lib/runner/selection"
	"cortex/lib/runner/session"
	"cortex/lib/runner/waitpoint"
	"cortex/lib/service"
)

const (
	unit           = "cortex-runner.service"
	defaultBackend = claude.Name
	sweepEvery     = time.Hour
)

// A runner holds the parts.
type runner struct {
	dir        home.Dir
	settings   *live.File[home.Settings]
	backends   engine.Backends
	outfitter  *outfit.Outfitter
	selector   *selection.Selector
	costs      *cost.Ledger
	sessions   *session.Store
	waitpoints *waitpoint.Board
	browsers   *browser.Manager

	sweepFault string // the last that was reported
}

// Run serves until ctx ends, then ends every engine.
func Run(ctx context.Context, d *service.Daemon, options Options) (err error) {
	limits, err := options.limits()
	if err != nil {
		return err
	}
	unlock, err := lockData(ctx, d.Home)
	if err != nil {
		return err
	}
	defer unlock()
	r := &runner{dir: d.Home, settings: live.New(d.Home, home.SettingsPath(d.Home), d.Home.Settings), backends: backends(d, options)}
	r.selector = selection.New(d.Home, r.backends, defaultBackend, r.modes)
	if r.outfitter, err = outfit.New(d.Home, r.settings); err != nil {
		return err
	}
	r.browsers = browser.New(d.Home, d.ChildEnv())
	defer r.browsers.Close()
	if r.costs, err = cost.Open(d.Home); err != nil {
		return err
	}
	r.sessions, err = session.Open(ctx, session.Config{
		Home: d.Home, Backends: r.backends, Selector: r.selector, Costs: r.costs, Limits: limits, Identity: r.identity,
		Check: r.check, Awaited: func(id string) bool { return r.waitpoints.Awaits(id) },
	})
	if err != nil {
		return err
	}
	defer r.sessions.Close()
	if err := r.openWaitpoints(); err != nil {
		return err
	}
	r.sweep()
	r.sessions.Start()

	ctx, cancel := context.WithCancel(ctx)
	var chores sync.WaitGroup
	defer chores.Wait()
	defer cancel()
	chores.Go(func() { r.waitpoints.Run(ctx) })
	edited := make(chan struct{}, 1)
	chores.Go(func() { r.keepHouse(ctx, edited) })
	err = service.Watch(ctx, func() {
		select {
		case edited <- struct{}{}:
		default:
		}
	}, home.SettingsPath(d.Home), d.Home.Config("models.json"), d.Home.Config("mcp.json"))
	if err != nil {
		return err
	}
	return d.Serve(ctx, r.routes(), r.problem)
}

// lockData waits for a runner that is on its way out, and may still be writing.
func lockData(ctx context.Context, dir home.Dir) (unlock func(), err error) {
	if err := os.MkdirAll(dir.Data(), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(dir.Data(".runner.lock"))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Close() }, nil
}

func backends(d *service.Daemon, options Options) engine.Backends {
	host := func(path string) child.Host {
		h := child.Host{Home: d.Home, Path: path, Env: d.ChildEnv()}
		if d.Systemd {
			h.Launcher.BoundTo = unit
		}
		return h
	}
	return engine.Backends{
		claude.Name: claude.New(host(options.Claude)),
		pi.Name:     pi.New(host(options.PI)),
		codex.Name:  codex.New(host(options.Codex)),
	}
}

// check says why a turn with these settings could not run now.
func (r *runner) check(ctx context.Context, settings api.Settings) error {
	if err := r.backends[settings.Backend].Check(ctx, settings); err != nil || settings.Browser == "" {
		return err
	}
	return r.browsers.Check(ctx, settings.Browser)
}

func (r *runner) identity(session string, settings api.Settings) (engine.Identity, error) {
	identity, err := r.outfitter.Identity(session, settings)
	if err == nil && settings.Browser != "" {
		identity.Servers["browser"], err = r.browsers.Server(session, settings.Browser)
	}
	return identity, err
}

// modes lists a provider's modes, its default first.
func (r *runner) modes(provider string) []string {
	env, _ := r.dir.Env() // a broken file is reported where a key is needed
	switch {
	case provider == "":
		return nil
	case provider != "anthropic":
		return []string{provider}
	case env.Get("ANTHROPIC_API_KEY") != "":
		return []string{api.ModeAPI, api.ModePlan}
	}
	return []string{api.ModePlan, api.ModeAPI}
}

func (r *runner) problem() error {
	_, envErr := r.dir.Env()
	return errors.Join(envErr, r.settings.Problem(), r.selector.Problem(), r.outfitter.Problem(), r.sessions.Problem())
}

// keepHouse sweeps every hour, and when the config has been edited.
func (r *runner) keepHouse(ctx context.Context, edited <-chan struct{}) {
	for tick := time.Tick(sweepEvery); ; {
		select {
		case <-tick:
		case <-edited:
			_ = r.problem() // a bad edit raises its notice now, not at the next prompt
		case <-ctx.Done():
			return
		}
		r.sweep()
	}
}

func (r *runner) sweep() {
	settings, err := r.settings.Get()
	if err != nil {
		return // it has been reported, and nothing is deleted on a guess
	}
	fault := ""
	if err := errors.Join(r.sessions.Sweep(settings.RetentionDays), r.costs.Trim()); err != nil {
		fault = "old sessions and costs were not all cleared away: " + err.Error()
	}
	if fault != "" && fault != r.sweepFault {
		notice.Post(r.dir, "runner", fault)
	}
	r.sweepFault = fault
}

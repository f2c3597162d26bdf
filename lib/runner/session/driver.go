package session

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/cenkalti/backoff/v5"

	"cortex/lib/api"
	"cortex/lib/clip"
	"cortex/lib/runner/engine"
)

const (
	interruptGrace = 2 * time.Second
	toolResultKept = 16000 // characters; the model gets the whole result
)

var errStopped = errors.New("stopped on request")

// A driver feeds a session's queue to one engine, and records what the engine does. It lives as
// long as that engine; if prompts remain then, another driver follows.
type driver struct {
	*Session
	settings api.Settings
	engine   engine.Engine
	cancel   context.CancelCauseFunc
	done     chan struct{}
}

// driveLocked sees to it that a session with unfinished turns has a driver.
func (s *Session) driveLocked() {
	if s.driver != nil || len(s.state.unfinished()) == 0 {
		return
	}
	ctx, cancel := context.WithCancelCause(s.store.ctx)
	d := &driver{Session: s, cancel: cancel, done: make(chan struct{})}
	spawned := s.store.spawn(func() {
		defer close(d.done)
		defer cancel(nil)
		d.run(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.driver = nil
		s.driveLocked()
	})
	if spawned {
		s.driver = d
	}
}

func (d *driver) run(ctx context.Context) {
	// A turn that is running before there is an engine was left so by a crash.
	crashed := api.Event{Type: api.EventEnd, Status: api.TurnInterrupted, Error: interruption("the runner died")}
	d.persist(d.store.ctx, func() error { return d.endRunningLocked(crashed) })

	spec, needed := d.nextSpec()
	if !needed || ctx.Err() != nil {
		return
	}
	d.settings = spec.Settings
	if err := d.open(ctx, spec); err != nil {
		d.failFirstPrompt(ctx, err)
		return
	}
	d.serve(ctx)
	if errors.Is(context.Cause(ctx), errStopped) {
		d.interrupt(ctx)
	}
	exit := d.engine.Close()

	end := api.Event{Type: api.EventEnd, Status: api.TurnInterrupted, Error: interruption(exit)}
	if errors.Is(context.Cause(ctx), errStopped) {
		end.Status, end.Error = api.TurnStopped, nil
	} else if ctx.Err() != nil {
		end.Error = interruption("the runner was shut down")
	}
	d.persist(d.store.ctx, func() error { return d.endRunningLocked(end) })
}

func interruption(cause string) *api.Error {
	return &api.Error{
		Message: cause,
		Hint:    "it may have done part of its work, so it is not run again; ask the session to go on",
	}
}

func (s *Session) endRunningLocked(end api.Event) error {
	if end.Turn = s.state.running; end.Turn == 0 {
		return nil
	}
	return s.recordLocked(end)
}

// nextSpec describes the engine that the first prompt in the queue needs.
func (d *driver) nextSpec() (spec engine.Spec, needed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.state.queue) == 0 {
		return spec, false
	}
	return engine.Spec{Settings: d.state.queue[0].Settings, Session: d.id, Resume: d.state.resume, Lock: d.path("engine.lock")}, true
}

func (d *driver) open(ctx context.Context, spec engine.Spec) error {
	backend, err := d.store.config.Backends.Get(d.settings.Backend)
	if err != nil {
		return err
	}
	if d.settings.Cwd == d.store.ownCwd(d.id) {
		if err := os.MkdirAll(d.settings.Cwd, 0o700); err != nil {
			return err
		}
	}
	d.store.config.Equip(&spec)
	if d.engine, err = backend.Open(ctx, spec); err != nil && ctx.Err() == nil {
		// systemd ends the engines a moment before it tells the runner to stop. No prompt has been
		// sent yet, so none should fail for that.
		d.engine, err = backend.Open(ctx, spec)
	}
	return err
}

// failFirstPrompt ends the turn that an engine was to be started for. If it was a stop or a shutdown
// that cut the start short, the queue is left as it is.
func (d *driver) failFirstPrompt(ctx context.Context, err error) {
	cause, ok := errors.AsType[*api.Error](err)
	if !ok {
		cause = &api.Error{Message: "the engine did not start: " + err.Error()}
	}
	d.persist(ctx, func() error {
		if ctx.Err() != nil || len(d.state.queue) == 0 || d.state.queue[0].Settings != d.settings {
			return nil
		}
		return d.recordLocked(api.Event{Type: api.EventEnd, Turn: d.state.queue[0].Turn, Status: api.TurnFailed, Error: cause})
	})
}

// serve returns when the engine has exited, or should.
func (d *driver) serve(ctx context.Context) {
	for {
		changed := d.Changed()
		if !d.startNextTurn(ctx) {
			return
		}
		select {
		case e, ok := <-d.engine.Events():
			if !ok {
				return
			}
			ended := d.record(ctx, e)
			// A new engine reads the credentials again, so a corrected key works at once.
			if ended && e.Status == api.TurnFailed && !d.engine.Busy() {
				return
			}
		case <-time.After(d.store.config.EngineIdle):
			if d.Info().State == api.SessionIdle && !d.engine.Busy() {
				return
			}
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// startNextTurn starts a turn if one is due, and reports whether the engine is still of use. The
// start is on disk before the engine hears of the prompt, so that no prompt can run twice.
func (d *driver) startNextTurn(ctx context.Context) (useful bool) {
	var started api.Event
	d.persist(ctx, func() error {
		if useful = ctx.Err() == nil; !useful || d.state.running != 0 || len(d.state.queue) == 0 {
			return nil
		}
		prompt := d.state.queue[0]
		if useful = prompt.Settings == d.settings; !useful {
			return nil
		}
		err := d.recordLocked(api.Event{Type: api.EventStart, Turn: prompt.Turn, Resume: d.engine.Resume()})
		if err == nil {
			started = prompt
		}
		return err
	})
	if started.Turn != 0 {
		d.engine.Send(started.Turn, started.Text)
	}
	return useful
}

// record files an engine's event under the running turn, and reports whether that turn ended.
func (d *driver) record(ctx context.Context, e api.Event) (ended bool) {
	if e.Type == api.EventToolResult {
		kept := clip.New(toolResultKept)
		_, _ = kept.Write([]byte(e.Text))
		e.Text = kept.String()
	}
	d.persist(ctx, func() error {
		if e.Type == api.EventEnd {
			// The end of a turn that the engine began, as we sent it a prompt, is not that prompt's answer.
			if ended = d.state.origin == api.OriginEngine || e.Turn != 0 && e.Turn == d.state.running; !ended {
				return nil
			}
			return d.endRunningLocked(e)
		}
		if d.state.running == 0 && opensTurn(e) {
			start := api.Event{Type: api.EventStart, Turn: d.state.info.Turns + 1, Origin: api.OriginEngine, Resume: d.engine.Resume()}
			if err := d.recordLocked(start); err != nil {
				return err
			}
		}
		e.Turn = d.state.running
		return d.recordLocked(e)
	})
	return ended
}

// opensTurn reports whether an event shows the agent itself at work.
func opensTurn(e api.Event) bool {
	return e.Parent == "" && (e.Type == api.EventText || e.Type == api.EventThinking || e.Type == api.EventToolCall)
}

// interrupt gives the engine a moment to end its turn, so that its own transcript tells the model
// of the stop, and what was spent is reported.
func (d *driver) interrupt(ctx context.Context) {
	d.mu.Lock()
	running := d.state.running
	d.mu.Unlock()
	if running == 0 {
		return
	}
	d.engine.Interrupt()
	for overdue := time.After(interruptGrace); ; {
		select {
		case e, ok := <-d.engine.Events():
			if !ok || e.Type == api.EventEnd {
				return
			}
			d.record(ctx, e)
		case <-overdue:
			return
		}
	}
}

// persist runs a step under the session's lock, and again while it fails and ctx lasts. With the disk
// full, the session thus waits for room instead of dropping events.
func (s *Session) persist(ctx context.Context, step func() error) {
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		err := step()
		if err != nil {
			slog.Error(err.Error(), "session", s.id)
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(0))
}

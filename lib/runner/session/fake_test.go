package session

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/runner/engine"
)

const engineIdle = time.Minute

// A rig is a store whose engines do only what the test tells them to. It lives in a synctest
// bubble, and each of its steps returns when the store has nothing left to do.
type rig struct {
	*Store
	t    *testing.T
	home home.Dir

	mu      sync.Mutex
	engines []*fakeEngine
	sent    []string // to any engine, in order
	refusal error    // of Check and Open
	hiccup  error    // of the next Open
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) { test(newRig(t, home.Dir(t.TempDir()))) })
}

func newRig(t *testing.T, dir home.Dir) *rig {
	r := &rig{t: t, home: dir}
	var err error
	r.Store, err = Open(t.Context(), Config{
		Home:           dir,
		Backends:       engine.Backends{"fake": r},
		DefaultBackend: "fake",
		EngineIdle:     engineIdle,
		Equip:          func(*engine.Spec) {},
	})
	r.check(err)
	t.Cleanup(func() { r.check(r.Close()) })
	synctest.Wait()
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// submit uses the text as its key.
func (r *rig) submit(id, text string) *api.Receipt {
	r.t.Helper()
	receipt, err := r.Submit(r.t.Context(), id, text, api.Input{Text: text})
	r.check(err)
	synctest.Wait()
	return receipt
}

func (r *rig) get(id string) *Session {
	r.t.Helper()
	s, err := r.Get(id)
	r.check(err)
	return s
}

func (r *rig) events(id string) (all []api.Event) {
	r.t.Helper()
	for {
		page, err := r.get(id).Events(len(all))
		r.check(err)
		if len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}

func (r *rig) engine() *fakeEngine {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.engines[len(r.engines)-1]
}

func (r *rig) emit(e api.Event) {
	r.engine().events <- e
	synctest.Wait()
}

func (r *rig) answer() {
	r.emit(api.Event{Type: api.EventEnd, Turn: int(r.engine().turn.Load()), Status: api.TurnCompleted})
}

func (r *rig) refuse(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusal = err
}

func (r *rig) LoginCommand() (api.LoginCommand, error) { return api.LoginCommand{}, nil }

func (r *rig) Check(context.Context, api.Settings) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refusal
}

func (r *rig) Open(_ context.Context, spec engine.Spec) (engine.Engine, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := cmp.Or(r.refusal, r.hiccup); err != nil {
		r.hiccup = nil
		return nil, err
	}
	e := &fakeEngine{rig: r, spec: spec, events: make(chan api.Event)}
	r.engines = append(r.engines, e)
	return e, nil
}

type fakeEngine struct {
	rig          *rig
	spec         engine.Spec
	events       chan api.Event
	turn         atomic.Int64
	busy, closed atomic.Bool
}

func (e *fakeEngine) Resume() string           { return "conversation" }
func (e *fakeEngine) Events() <-chan api.Event { return e.events }
func (e *fakeEngine) Busy() bool               { return e.busy.Load() }
func (e *fakeEngine) Interrupt()               {} // as a hung engine would

func (e *fakeEngine) Close() string {
	e.closed.Store(true)
	return "closed"
}

func (e *fakeEngine) Send(turn int, text string) {
	e.turn.Store(int64(turn))
	e.rig.mu.Lock()
	defer e.rig.mu.Unlock()
	e.rig.sent = append(e.rig.sent, text)
}

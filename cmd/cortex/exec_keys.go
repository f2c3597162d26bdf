package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"cortex/lib/api"
	"cortex/lib/wire"
)

// keys passes what the user does at the terminal on to the running commands. The first Ctrl-C
// reaches them as SIGINT; the second kills them.
type keys struct {
	cancel context.CancelFunc

	mu          sync.Mutex // guards all below
	commands    map[chan wire.Control]bool
	interrupted bool
	rawMode     func(bool) // nil without a terminal
}

func watchKeys(ctx context.Context) (context.Context, *keys) {
	ctx, cancel := context.WithCancel(ctx)
	k := &keys{cancel: cancel, commands: map[chan wire.Control]bool{}}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTERM)
	if !signal.Ignored(os.Interrupt) { // as it is for a script's background commands
		signal.Notify(signals, os.Interrupt)
	}
	go func() {
		for sig := range signals {
			k.handle(sig.(syscall.Signal))
		}
	}()
	return ctx, k
}

func (k *keys) handle(sig syscall.Signal) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case sig == syscall.SIGWINCH:
		if k.rawMode != nil {
			k.send(wire.Control{Resize: terminalSize()})
		}
	case sig == syscall.SIGTERM || k.interrupted:
		if k.rawMode != nil {
			k.rawMode(false)
		}
		dieOf(sig) // the gateway ends the commands of a caller that is gone
	default:
		k.interrupted = true
		if !k.send(wire.Control{Signal: "INT"}) {
			k.cancel()
		}
	}
}

// send reports whether any command is within reach. k.mu is held.
func (k *keys) send(event wire.Control) (taken bool) {
	for control, inReach := range k.commands {
		select {
		case control <- event:
			taken = taken || inReach
		case <-time.After(20 * time.Millisecond): // it has not started, and now should not
			if event.Signal != "" {
				k.cancel()
			}
		}
	}
	return taken
}

// connect passes events to a request until the returned function is called.
func (k *keys) connect(req *api.Request) (disconnect func()) {
	control, tell := make(chan wire.Control), sayWaiting(req.Device)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.commands[control] = true
	req.Control = control
	req.Waiting = func(waiting bool) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.commands[control] = !waiting
		if k.rawMode != nil {
			k.rawMode(false) // while it waits, Ctrl-C must be ours
			defer k.rawMode(!waiting)
		}
		tell(waiting)
	}
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.commands, control)
	}
}

// takeTerminal hands every key to the command until restore is called.
func (k *keys) takeTerminal() (size *wire.Terminal, restore func(), err error) {
	if !stdinIsTerminal() {
		return terminalSize(), func() {}, nil
	}
	before, err := term.MakeRaw(unix.Stdin)
	if err != nil {
		return nil, nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.rawMode = func(raw bool) {
		// These fail only once the terminal is gone.
		if raw {
			_, _ = term.MakeRaw(unix.Stdin)
		} else {
			_ = term.Restore(unix.Stdin, before)
		}
	}
	return terminalSize(), func() { k.rawMode(false) }, nil
}

func terminalSize() *wire.Terminal {
	columns, rows, _ := term.GetSize(unix.Stdin) // zero without a terminal
	return &wire.Terminal{Term: cmp.Or(os.Getenv("TERM"), "xterm"), Rows: uint16(cmp.Or(rows, 24)), Columns: uint16(cmp.Or(columns, 80))}
}

// exit ends as the command did. A shell stops its loop only if its child really dies of SIGINT.
func (k *keys) exit(status int, err error) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.interrupted && (status == 128+int(syscall.SIGINT) || status == statusFailed) {
		report(err)
		dieOf(syscall.SIGINT)
	}
	return &exitError{status, err}
}

func dieOf(sig syscall.Signal) {
	signal.Reset(sig)
	_ = syscall.Kill(os.Getpid(), sig)
	time.Sleep(time.Second) // another thread takes the signal
	os.Exit(128 + int(sig))
}

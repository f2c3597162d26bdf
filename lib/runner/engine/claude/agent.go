package claude

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"cortex/lib/api"
	"cortex/lib/clip"
	"cortex/lib/jsonl"
	"cortex/lib/runner/proctree"
)

const (
	startLimit  = time.Minute
	maxLineSize = 64 << 20
	stderrKept  = 2000 // characters
)

var errNoConversation = errors.New("no conversation to resume")

// An agent is one `claude -p`. It implements engine.Engine.
type agent struct {
	conversation string
	account      account
	tree         *proctree.Tree
	stderr       *clip.Buffer
	backlog      []api.Event // to report first

	outbox  chan object
	events  chan api.Event
	greeted chan struct{} // closed once Claude has answered our first request
	closed  chan struct{}
	turns   sync.Map // the turn, for the id of each message that awaits its result
	busy    atomic.Bool

	pumps   sync.WaitGroup
	readErr error // set before events is closed
	close   func() string
}

func newAgent(conversation string, account account, backlog []api.Event) *agent {
	a := &agent{
		conversation: conversation,
		account:      account,
		stderr:       clip.New(stderrKept),
		backlog:      backlog,
		outbox:       make(chan object, 256), // far more than can await an answer at once
		events:       make(chan api.Event),
		greeted:      make(chan struct{}),
		closed:       make(chan struct{}),
	}
	a.close = sync.OnceValue(a.shutDown)
	return a
}

// greet waits until Claude takes requests, so that no prompt is spent on one that cannot start.
// On failure the agent is closed.
func (a *agent) greet(ctx context.Context) error {
	exited := make(chan struct{})
	a.pumps.Go(a.write)
	a.pumps.Go(func() {
		a.readErr = a.read()
		close(a.events)
		close(exited)
	})
	a.post(controlRequest("initialize"))
	select {
	case <-a.greeted:
		return nil
	case <-exited:
		exit := a.Close()
		if strings.Contains(exit, "No conversation found") {
			return fmt.Errorf("%w: %s", errNoConversation, exit)
		}
		return errors.New(exit)
	case <-time.After(startLimit):
		return fmt.Errorf("not ready after %s: %s", startLimit, a.Close())
	case <-ctx.Done():
		a.Close()
		return ctx.Err()
	}
}

func (a *agent) Resume() string           { return a.conversation }
func (a *agent) Events() <-chan api.Event { return a.events }
func (a *agent) Busy() bool               { return a.busy.Load() }
func (a *agent) Interrupt()               { a.post(controlRequest("interrupt")) }
func (a *agent) Close() string            { return a.close() }

func (a *agent) Send(turn int, text string) {
	id := uuid.NewString()
	a.turns.Store(id, turn)
	a.post(userMessage(id, text))
}

func (a *agent) shutDown() string {
	close(a.closed)
	state := a.tree.Close()
	a.pumps.Wait()
	if errors.Is(a.readErr, bufio.ErrTooLong) {
		return fmt.Sprintf("claude printed a line of more than %d MiB", maxLineSize>>20)
	}
	exit := "claude ended with " + state.String()
	if words := strings.TrimSpace(a.stderr.String()); words != "" {
		exit += ": " + string(a.account.redact([]byte(words)))
	}
	return exit
}

func (a *agent) post(message object) {
	select {
	case a.outbox <- message:
	case <-a.closed:
	}
}

func (a *agent) write() {
	for stdin := jsonl.NewEncoder(a.tree.Stdin); ; {
		select {
		case message := <-a.outbox:
			_ = stdin.Encode(message) // this fails once Claude has exited, which read reports
		case <-a.closed:
			return
		}
	}
}

// read runs between turns too, when Claude speaks up about its background tasks.
func (a *agent) read() error {
	t := &translator{account: a.account, calls: map[string]string{}}
	stdout := bufio.NewScanner(a.tree.Stdout)
	stdout.Buffer(nil, maxLineSize)
	for greeted := false; stdout.Scan(); {
		l, ok := parseLine(a.account.redact(stdout.Bytes()))
		switch {
		case !ok:
		case l.Type == "control_request":
			a.post(controlResponse(l))
		case l.Subtype == "background_tasks_changed":
			a.busy.Store(len(l.Tasks) > 0)
		case greeted:
			a.report(l, t)
		case l.Type == "control_response":
			greeted = true
			close(a.greeted)
			a.emit(a.backlog...)
		}
	}
	return stdout.Err()
}

func (a *agent) report(l line, t *translator) {
	wasRefused := t.refused
	for _, e := range t.translate(l) {
		if e.Type == api.EventEnd {
			e.Turn = a.answered(l.Answers)
		}
		a.emit(e)
	}
	if t.refused && !wasRefused {
		a.Interrupt()
	}
}

// answered returns the turn that a result answers. A turn that Claude began by itself answers none.
func (a *agent) answered(ids []string) (turn int) {
	for _, id := range ids {
		if sent, ok := a.turns.LoadAndDelete(id); ok {
			turn = sent.(int)
		}
	}
	return turn
}

func (a *agent) emit(events ...api.Event) {
	for _, e := range events {
		select {
		case a.events <- e:
		case <-a.closed:
		}
	}
}

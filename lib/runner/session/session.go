package session

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"cortex/lib/api"
)

// maxQueued bounds the prompts that wait in one session.
const maxQueued = 1000

// A Session is one conversation: a journal, a queue of prompts, and at most one engine.
type Session struct {
	store   *Store
	id      string
	changes broadcast

	mu      sync.Mutex // guards the rest
	journal journal
	state   state
	driver  *driver // nil while there is no engine
}

func (st *Store) load(id string) (s *Session, err error) {
	s = &Session{store: st, id: id, state: state{info: api.Session{ID: id}, keys: map[string]accepted{}}}
	s.journal, err = openJournal(id, s.path("events.jsonl"), s.state.apply)
	return s, err
}

func (s *Session) path(name string) string { return filepath.Join(s.store.dir, s.id, name) }

// Info describes the session as it is now.
func (s *Session) Info() api.Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.summary()
}

// Changed returns a channel that the session's next event closes.
func (s *Session) Changed() <-chan struct{} { return s.changes.next() }

// Events returns some of the events that follow the sequence number after, and none only at the end.
func (s *Session) Events(after int) ([]api.Event, error) {
	s.mu.Lock()
	journal := s.journal
	s.mu.Unlock()
	return journal.read(after)
}

// recordLocked is the only way in which a session changes.
func (s *Session) recordLocked(e api.Event) error {
	e.Time = time.Now()
	if err := s.journal.append(&e); err != nil {
		err = fmt.Errorf("cannot write the log of session %s: %w", s.id, err)
		s.store.writeFault.Store(&err)
		return err
	}
	s.store.writeFault.Store(nil)
	s.state.apply(e)
	s.changes.announce()
	s.store.changes.announce()
	return nil
}

// receipt returns the receipt of a prompt that was accepted before, and otherwise nil.
func (s *Session) receipt(key, text string) (*api.Receipt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.receiptLocked(key, text)
}

func (s *Session) receiptLocked(key, text string) (*api.Receipt, error) {
	earlier, ok := s.state.keys[key]
	if !ok {
		return nil, nil
	}
	if earlier.text != digest(text) {
		return nil, &api.Error{
			Status:  http.StatusConflict,
			Code:    api.CodeKeyReused,
			Message: fmt.Sprintf("the key %q was used for another prompt in session %s", key, s.id),
		}
	}
	ahead := max(0, slices.Index(s.state.unfinished(), earlier.turn))
	return &api.Receipt{Session: s.id, Turn: earlier.turn, Seq: earlier.seq, Ahead: ahead, Duplicate: true}, nil
}

// enqueue records a prompt whose settings are resolved, unless its key has been taken meanwhile.
func (s *Session) enqueue(key string, input api.Input) (*api.Receipt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if receipt, err := s.receiptLocked(key, input.Text); receipt != nil || err != nil {
		return receipt, err
	}
	if len(s.state.queue) >= maxQueued {
		return nil, &api.Error{
			Status:  http.StatusTooManyRequests,
			Message: fmt.Sprintf("session %s has %d prompts waiting already", s.id, maxQueued),
			Hint:    "wait for them, or drop them with `cortex stop " + s.id + "`",
		}
	}
	receipt := &api.Receipt{Session: s.id, Turn: s.state.info.Turns + 1, Seq: s.journal.lastSeq() + 1, Ahead: len(s.state.unfinished())}
	err := s.recordLocked(api.Event{Type: api.EventPrompt, Turn: receipt.Turn, Key: key, Text: input.Text, Settings: input.Settings})
	if err != nil {
		return nil, err
	}
	s.driveLocked()
	return receipt, nil
}

// Stop ends one turn, or with turn 0 every turn and the engine. It returns once they are gone.
func (s *Session) Stop(ctx context.Context, turn int) (api.Stopped, error) {
	turns, done, err := s.beginStop(turn)
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			err = errors.Join(err, ctx.Err())
		}
	}
	return api.Stopped{ID: s.id, Turns: turns}, err
}

func (s *Session) beginStop(only int) (turns []int, done <-chan struct{}, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	turns = []int{}
	for _, turn := range s.state.unfinished() {
		if only != 0 && turn != only {
			continue
		}
		turns = append(turns, turn)
		if turn != s.state.running { // the driver ends that one, once its engine is gone
			err = errors.Join(err, s.recordLocked(api.Event{Type: api.EventEnd, Turn: turn, Status: api.TurnStopped}))
		}
	}
	if s.driver != nil && (only == 0 || only == s.state.running) {
		s.driver.cancel(errStopped)
		done = s.driver.done
	}
	return turns, done, err
}

package session

import (
	"cmp"
	"context"
	"errors"

	"cortex/lib/api"
)

// ErrStopped is the cause with which a stop cancels what works for a session.
var ErrStopped = errors.New("stopped on request")

// Stop ends one turn, or with turn 0 every turn, the engine and the subagents. It returns once they are gone.
func (s *Session) Stop(ctx context.Context, turn int) (api.Stopped, error) {
	turns, gone, err := s.beginStop(turn)
	for _, done := range gone {
		select {
		case <-done:
		case <-ctx.Done():
			return api.Stopped{ID: s.id, Turns: turns}, errors.Join(err, ctx.Err())
		}
	}
	return api.Stopped{ID: s.id, Turns: turns}, err
}

func (s *Session) beginStop(only int) (turns []int, gone []chan struct{}, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	turns = []int{}
	for _, turn := range s.state.unfinished() {
		if only != 0 && turn != only {
			continue
		}
		turns = append(turns, turn)
		if turn != s.state.runningTurn() { // the driver ends that one, once its engine is gone
			err = errors.Join(err, s.recordLocked(api.Event{Type: api.EventEnd, Turn: turn, Status: api.TurnStopped}))
		}
	}
	s.store.config.Stopped(s.id, cmp.Or(only, s.state.info.Turns))
	if only == 0 || only == s.state.runningTurn() {
		gone = s.cancelLocked()
	}
	return turns, gone, err
}

// cancelLocked stops all that is at work, and returns channels that are closed as each is gone.
func (s *Session) cancelLocked() (gone []chan struct{}) {
	if s.driver != nil {
		s.driver.cancel(ErrStopped)
		gone = append(gone, s.driver.done)
	}
	for h := range s.helpers {
		h.cancel(ErrStopped)
		gone = append(gone, h.done)
	}
	return gone
}

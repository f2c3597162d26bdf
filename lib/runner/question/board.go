// Package question holds what agents have asked the user, until someone answers.
//
// A session's inquiries are events in its journal, so those that nobody is blocked on outlive a restart.
package question

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"time"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/notice"
	"cortex/lib/runner/session"
)

const (
	patience      = 30 * time.Minute // of an agent that waits
	patienceLater = 7 * 24 * time.Hour
	rememberedFor = 24 * time.Hour // once closed, to tell a late answer what became of it
	maxOpen       = 1000
)

// A Board has the inquiries of all sessions, and of MCP clients that have none.
type Board struct {
	dir      home.Dir
	sessions *session.Store

	mu      sync.Mutex // guards entries and what they hold; taken before a session's lock
	entries map[string]*entry
}

type entry struct {
	api.Inquiry
	closed  chan struct{}
	waiters int
	timer   *time.Timer
}

// Open takes over the inquiries that the sessions have open.
func Open(dir home.Dir, sessions *session.Store) *Board {
	b := &Board{dir: dir, sessions: sessions, entries: map[string]*entry{}}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range sessions.All() {
		for _, q := range s.Inquiries() {
			if e := b.addLocked(q); !q.Later {
				b.dropLocked(e, api.InquiryWithdrawn) // its engine went with the last runner
			}
		}
	}
	return b
}

// Close leaves the open inquiries to the next runner.
func (b *Board) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range b.entries {
		e.timer.Stop()
	}
}

func (b *Board) addLocked(q api.Inquiry) *entry {
	e := &entry{Inquiry: q, closed: make(chan struct{})}
	e.timer = time.AfterFunc(time.Until(q.ExpiresAt), func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.dropLocked(e, api.InquiryExpired)
	})
	b.entries[q.ID] = e
	return e
}

// Ask opens an inquiry, and unless it is for later waits for its outcome.
func (b *Board) Ask(ctx context.Context, q api.Inquiry) (api.Inquiry, error) {
	if err := checkInquiry(q); err != nil {
		return q, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.entries[q.ID]
	if e == nil {
		if err := b.announceLocked(&q); err != nil {
			return q, err
		}
		e = b.addLocked(q)
	}
	if e.Later {
		return e.Inquiry, nil
	}
	e.waiters++
	b.mu.Unlock()
	select {
	case <-e.closed:
	case <-ctx.Done():
	}
	b.mu.Lock()
	if e.waiters--; e.waiters == 0 {
		b.dropLocked(e, api.InquiryWithdrawn)
	}
	return e.Inquiry, nil
}

func (b *Board) announceLocked(q *api.Inquiry) error {
	if len(b.openLocked()) >= maxOpen {
		return &api.Error{Status: http.StatusTooManyRequests, Message: fmt.Sprintf("%d questions are waiting already", maxOpen)}
	}
	q.Status, q.Answer, q.AskedAt = api.InquiryOpen, nil, time.Now().Round(0) // by the wall clock, which counts a hub's sleep
	if q.ExpiresAt = q.AskedAt.Add(patience); q.Later {
		q.ExpiresAt = q.AskedAt.Add(patienceLater)
	}
	s, err := b.sessions.Get(q.Session)
	if err == nil {
		return s.Add(api.Event{Type: api.EventQuestion, Inquiry: new(*q)})
	} else if q.Later {
		return err
	}
	q.Session = ""
	text := fmt.Sprintf("an MCP client waits for `cortex answer %s`: %s", q.ID, q.Subject())
	notice.PostOffer(b.dir, "runner", text, notice.Offer{Kind: notice.OfferAnswer, Inquiry: q.ID})
	return nil
}

// closeLocked fails, and changes nothing, if the outcome cannot be recorded.
func (b *Board) closeLocked(e *entry, outcome api.Inquiry) error {
	if s, err := b.sessions.Get(e.Session); err == nil {
		if err := s.Add(api.Event{Type: api.EventAnswer, Inquiry: &outcome}); err != nil && outcome.Answer != nil {
			return err
		} else if err != nil {
			slog.Error(err.Error(), "session", e.Session) // the next runner closes it again
		}
	}
	e.Inquiry = outcome
	close(e.closed)
	e.timer.Stop()
	e.timer = time.AfterFunc(rememberedFor, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.entries, e.ID)
	})
	return nil
}

// dropLocked closes an inquiry unanswered, if it is still open.
func (b *Board) dropLocked(e *entry, status api.InquiryStatus) {
	if outcome := e.Inquiry; outcome.Status == api.InquiryOpen {
		outcome.Status = status
		_ = b.closeLocked(e, outcome) // only an answer can fail
	}
}

// Answer closes an inquiry with an answer, which reaches the agent once.
func (b *Board) Answer(ctx context.Context, id string, answer api.Response) (api.Inquiry, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e, err := b.findLocked(id)
	if err != nil {
		return api.Inquiry{}, err
	}
	if reflect.DeepEqual(e.Answer, &answer) {
		return e.Inquiry, nil
	} else if e.Status != api.InquiryOpen {
		return e.Inquiry, alreadyClosed(id, e.Status)
	} else if err := checkAnswer(e.Inquiry, answer); err != nil {
		return e.Inquiry, err
	}
	outcome := e.Inquiry
	outcome.Status, outcome.Answer = api.InquiryAnswered, &answer
	if e.Later {
		// The prompt comes first. After a crash in between, its key keeps a second answer out.
		_, err = b.sessions.Submit(ctx, e.Session, "answer:"+id, api.Input{Text: outcome.Outcome(), Handling: api.Handling{Steer: true}})
		if api.HasCode(err, api.CodeKeyReused) {
			b.dropLocked(e, api.InquiryAnswered)
			return e.Inquiry, alreadyClosed(id, e.Status)
		} else if err != nil {
			return e.Inquiry, err
		}
	}
	return outcome, b.closeLocked(e, outcome)
}

func alreadyClosed(id string, status api.InquiryStatus) error {
	return &api.Error{Status: http.StatusConflict, Code: api.CodeAnswered, Message: fmt.Sprintf("question %s is %s already", id, status)}
}

// Get returns an inquiry that is open, or was lately.
func (b *Board) Get(id string) (api.Inquiry, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e, err := b.findLocked(id)
	if err != nil {
		return api.Inquiry{}, err
	}
	return e.Inquiry, nil
}

func (b *Board) findLocked(id string) (*entry, error) {
	e := b.entries[id]
	if e == nil {
		return nil, &api.Error{
			Status: http.StatusNotFound, Code: api.CodeNoInquiry,
			Message: fmt.Sprintf("there is no open question %.80q", id), Hint: "`cortex questions` lists them",
		}
	}
	if time.Now().After(e.ExpiresAt) { // its timer stood still while the hub slept
		b.dropLocked(e, api.InquiryExpired)
	}
	return e, nil
}

// List returns the open inquiries, oldest first.
func (b *Board) List() []api.Inquiry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.openLocked()
}

func (b *Board) openLocked() []api.Inquiry {
	open := []api.Inquiry{}
	for _, e := range b.entries {
		if e.Status == api.InquiryOpen {
			open = append(open, e.Inquiry)
		}
	}
	slices.SortFunc(open, func(a, b api.Inquiry) int { return a.AskedAt.Compare(b.AskedAt) })
	return open
}

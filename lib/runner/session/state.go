package session

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"cortex/lib/api"
)

const titleLength = 80

// A state is what a session's events add up to. Only apply changes it, so a restart that replays
// the journal arrives at the same one.
type state struct {
	info    api.Session
	keys    map[string]accepted
	queue   []api.Event // the prompts that wait
	running int         // a turn, or 0
	origin  string      // of the running turn
	resume  string
}

// accepted is what is remembered of a prompt, to recognise it when it comes again.
type accepted struct {
	turn, seq int
	text      [sha256.Size]byte
}

func digest(text string) [sha256.Size]byte { return sha256.Sum256([]byte(text)) }

func (s *state) apply(e api.Event) {
	s.info.LastSeq, s.info.Turns = e.Seq, max(s.info.Turns, e.Turn)
	if e.Time.After(s.info.UpdatedAt) {
		s.info.UpdatedAt = e.Time
	}
	// Any later event proves that a prompt has left the queue, even if its start was damaged.
	s.queue = slices.DeleteFunc(s.queue, func(prompt api.Event) bool { return prompt.Turn == e.Turn })
	switch e.Type {
	case api.EventPrompt:
		if len(s.keys) == 0 {
			s.info.CreatedAt, s.info.Title = e.Time, title(e.Text)
		}
		s.info.Settings = e.Settings
		s.keys[e.Key] = accepted{turn: e.Turn, seq: e.Seq, text: digest(e.Text)}
		s.queue = append(s.queue, e)
	case api.EventStart:
		s.running, s.origin, s.resume = e.Turn, e.Origin, e.Resume
	case api.EventEnd:
		s.info.LastStatus = e.Status
		if e.Turn == s.running {
			s.running, s.origin = 0, ""
		}
	}
}

func title(prompt string) string {
	start := fmt.Sprintf("%.*s", titleLength, strings.TrimSpace(prompt))
	return strings.Join(strings.Fields(start), " ")
}

// unfinished lists the turns that have not ended, in the order in which they will.
func (s *state) unfinished() (turns []int) {
	if s.running != 0 {
		turns = append(turns, s.running)
	}
	for _, prompt := range s.queue {
		turns = append(turns, prompt.Turn)
	}
	return turns
}

func (s *state) summary() api.Session {
	info := s.info
	info.State, info.Queued = api.SessionIdle, len(s.queue)
	if s.running != 0 || len(s.queue) > 0 {
		info.State = api.SessionRunning
	}
	return info
}

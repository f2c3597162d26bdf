package session

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cortex/lib/runner/engine"
)

// trashPrefix marks the folder of a session that is being deleted.
const trashPrefix = ".expired-"

// Sweep deletes the sessions that have been idle for days, and has the backends delete the transcripts
// that no session needs. Calls must not overlap.
func (st *Store) Sweep(days int) (err error) {
	cutoff := time.Now().AddDate(0, 0, -days)
	needed := map[string]bool{}
	for _, s := range st.withDormant() {
		err = errors.Join(err, s.expire(cutoff, st.config.Awaited(s.id), needed))
		s.summarize()
	}
	entries, _ := os.ReadDir(st.dir) // what is missed now goes next time
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), trashPrefix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(st.dir, entry.Name())))
		}
	}

	// A transcript goes only if two sweeps in a row find it orphaned: its session may have been unreadable.
	orphans := map[string]bool{}
	err = errors.Join(err, st.config.Backends.Tidy(engine.Retention{Days: days, Expired: func(conversation string, modified time.Time) bool {
		orphans[conversation] = !needed[conversation] && modified.Before(cutoff)
		return orphans[conversation] && st.orphans[conversation]
	}}))
	st.orphans = orphans
	return err
}

// expire removes the session if it has been idle since cutoff, and else adds its conversations to needed.
func (s *Session) expire(cutoff time.Time, awaited bool, needed map[string]bool) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.dormant
	if known == nil {
		known = &summary{Info: s.state.info, Conversations: s.state.conversations()}
	}
	if !awaited && s.driver == nil && !s.state.hasWork() && len(s.helpers) == 0 && known.Info.LastSeq > 0 && known.Info.UpdatedAt.Before(cutoff) {
		if err = os.Rename(s.path(""), filepath.Join(s.store.dir, trashPrefix+s.id)); err == nil {
			s.expired = true
			s.store.forget(s.id)
			return os.RemoveAll(s.store.config.Home.Data("mcp", s.id+".jsonl"))
		}
	}
	for _, conversation := range known.Conversations {
		needed[conversation] = true
	}
	return err
}

package run

import (
	"time"

	"cortex/lib/wire"
)

// spentIDs remembers the ids that may never start again. Only time removes one.
type spentIDs struct {
	set   map[wire.ID]struct{}
	queue []spentID // oldest first
}

type spentID struct {
	id wire.ID
	at time.Time
}

func (s *spentIDs) len() int { return len(s.queue) }

func (s *spentIDs) has(id wire.ID) bool {
	_, ok := s.set[id]
	return ok
}

func (s *spentIDs) add(id wire.ID) {
	if s.set == nil {
		s.set = map[wire.ID]struct{}{}
	}
	s.set[id] = struct{}{}
	s.queue = append(s.queue, spentID{id, time.Now()})
}

func (s *spentIDs) expire() {
	for len(s.queue) > 0 && time.Since(s.queue[0].at) >= rememberedFor {
		delete(s.set, s.queue[0].id)
		s.queue = s.queue[1:]
	}
	if len(s.queue) == 0 {
		*s = spentIDs{} // a map never shrinks
	}
}

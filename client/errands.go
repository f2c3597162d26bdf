package client

import (
	"slices"
	"sync"

	"cortex/lib/run"
)

// errands are what is under way outside of runs: the base protocol's commands and dial-backs.
type errands struct {
	mu   sync.Mutex
	list []*run.Activity // oldest first
}

func (e *errands) begin(action, subject string) (end func()) {
	errand := &run.Activity{Action: action, Subject: subject}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.list = append(e.list, errand)
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.list = slices.DeleteFunc(e.list, func(other *run.Activity) bool { return other == errand })
	}
}

func (e *errands) activities() (all []run.Activity) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, errand := range e.list {
		all = append(all, *errand)
	}
	return all
}

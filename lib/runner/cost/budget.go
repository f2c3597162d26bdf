package cost

import (
	"fmt"
	"sync"
	"time"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/notice"
)

// A Budget holds a day's spending to dailyBudgetUsd.
type Budget struct {
	Home   home.Dir
	Ledger *Ledger
	Limit  func() *float64 // nil for none

	mu       sync.Mutex // guards reported
	reported string
}

// Exceeded says why turns that no person started must wait, if they must. It raises a notice the first time.
func (b *Budget) Exceeded() (why string) {
	limit := b.Limit()
	if limit == nil || b.Ledger.spentToday() < *limit {
		return ""
	}
	why = fmt.Sprintf("the budget of %s for %s is spent, so turns that no person started are paused until tomorrow, "+
		"or until dailyBudgetUsd is raised", api.Dollars(*limit), day(time.Now()))
	b.mu.Lock()
	defer b.mu.Unlock()
	if why != b.reported {
		notice.Post(b.Home, "runner", why)
		b.reported = why
	}
	return why
}

func (l *Ledger) spentToday() float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.daily[day(time.Now())]
}

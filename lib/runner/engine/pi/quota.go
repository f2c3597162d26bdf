package pi

import (
	"cmp"
	"math"
	"strconv"
	"time"

	"cortex/lib/api"
)

// A response is the head of a provider's. It has only the headers on limits, in lower case.
type response struct {
	Status  int
	Headers map[string]string
}

func (r response) windows() []api.Window { return append(r.anthropicWindows(), r.codexWindows()...) }

func (r response) anthropicWindows() (windows []api.Window) {
	const prefix = "anthropic-ratelimit-unified-"
	for _, w := range []struct{ header, kind string }{{"5h", "five_hour"}, {"7d", "seven_day"}} {
		if used, ok := r.number(prefix + w.header + "-utilization"); ok {
			reset, _ := r.number(prefix + w.header + "-reset")
			windows = append(windows, api.Window{Type: w.kind, Utilization: min(used, 1), ResetsAt: reset})
		}
	}
	if windows == nil && r.Headers[prefix+"status"] == "rejected" {
		reset, _ := r.number(prefix + "reset")
		return []api.Window{{Type: cmp.Or(r.Headers[prefix+"representative-claim"], "five_hour"), Utilization: 1, ResetsAt: reset}}
	}
	return windows
}

func (r response) codexWindows() (windows []api.Window) {
	for _, name := range []string{"primary", "secondary"} {
		prefix := "x-codex-" + name + "-"
		percent, ok := r.number(prefix + "used-percent")
		if minutes, given := r.number(prefix + "window-minutes"); !ok || given && minutes == 0 {
			continue
		}
		reset, _ := r.number(prefix + "reset-at")
		if wait, given := r.number(prefix + "reset-after-seconds"); given && reset == 0 {
			reset = float64(time.Now().Unix()) + wait
		}
		windows = append(windows, api.Window{Type: "codex_" + name, Utilization: min(percent/100, 1), ResetsAt: reset})
	}
	return windows
}

func (r response) number(header string) (float64, bool) {
	n, err := strconv.ParseFloat(r.Headers[header], 64)
	if err != nil || n < 0 || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, false
	}
	return n, true
}

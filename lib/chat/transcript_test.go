package chat

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cortex/lib/api"
	"cortex/lib/chat/markup"
)

// fold numbers the events of turn 1, ten seconds apart, and describes the entries after them.
func fold(events ...api.Event) (entries []string, rest int) {
	t := newTranscript("slack", "s", 0)
	for _, e := range events {
		if e.Seq = t.seq; e.Type != api.EventDelta {
			e.Seq++
		}
		e.Turn, e.Time = max(e.Turn, 1), time.Unix(int64(10*e.Seq), 0)
		t.apply(e)
	}
	for _, e := range t.entries {
		c := e.card
		if e.stretch != nil {
			c = e.stretch.card(false)
		}
		entries = append(entries, fmt.Sprintf("%s: %s (%s)", e.key, strings.Trim(strings.ReplaceAll(c.markdown, markup.Boundary, "|"), "|"), c.Footer))
	}
	return entries, t.rest
}

func text(words string) api.Event { return api.Event{Type: api.EventText, Text: words} }

func delta(offset int, words string) api.Event {
	return api.Event{Type: api.EventDelta, Offset: offset, Text: words}
}

var (
	start = api.Event{Type: api.EventStart}
	call  = api.Event{Type: api.EventToolCall, Tool: api.ToolUse{ID: "1", Name: "remote_bash", Input: []byte(`{"device": "lab", "command": "ls"}`)}}
	back  = api.Event{Type: api.EventToolResult, Tool: api.ToolUse{ID: "1"}}
)

func TestADraftGrowsAndBeginsAgain(t *testing.T) {
	joined := api.Event{Type: api.EventEnd, Turn: 2, Status: api.TurnJoined}
	for want, events := range map[string][]api.Event{
		"Hello (Writing…)":                    {delta(0, "Hel"), delta(3, "lo")},
		"Again (Writing…)":                    {delta(0, "Hel"), delta(0, "Again")},
		"> retrying|Hi (Writing…)":            {delta(0, "Hel"), {Type: api.EventNotice, Text: "retrying"}, delta(0, "Hi")},
		"Hello (Working…)":                    {delta(0, "Hel"), joined, delta(3, "lo"), text("Hello")},
		"Hi (Running remote_bash on lab: ls)": {text("Hi"), {Type: api.EventText, Parent: "sub", Text: "aside"}, call},
	} {
		if got, rest := fold(slices.Insert(events, 0, start)...); !slices.Equal(got, []string{"turn/s/1/1: " + want}) || rest != 0 {
			t.Errorf("got %q and the cursor %d, want %q", got, rest, want)
		}
	}
}

func TestAReplayFindsTheSameMessages(t *testing.T) {
	live := []api.Event{
		start, delta(0, "On"), text("One"), call, back, text("Two"), call, back, call, back, delta(0, "La"), delta(2, "te"), text("Late"),
		{Type: api.EventEnd, Status: api.TurnFailed, Error: &api.Error{Message: "no"}},
	}
	want := []string{"turn/s/1/1: One|Two (Used remote_bash on lab)", "turn/s/1/9: Late (Failed after 100s)", "event/s/11: ⚠️ no ()"}
	for _, events := range [][]api.Event{live, slices.DeleteFunc(slices.Clone(live), func(e api.Event) bool { return e.Type == api.EventDelta })} {
		if got, rest := fold(events...); !slices.Equal(got, want) || rest != 11 {
			t.Errorf("got %q and the cursor %d", got, rest)
		}
	}
}

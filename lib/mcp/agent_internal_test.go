package mcp

import (
	"slices"
	"strings"
	"testing"
)

func TestHintKeepsToItsBudget(t *testing.T) {
	for want, entries := range map[string][]string{
		"":                        nil,
		": a; b":                  {"a", "b"},
		": role; role (+98 more)": slices.Repeat([]string{"role"}, 100),
		":  (+1 more)":            {strings.Repeat("long", 1000)},
	} {
		if got := hint(": ", entries, 12); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

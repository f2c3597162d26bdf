package service

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/journal"
)

func newLogger(name string, systemd bool) *slog.Logger {
	if systemd && journal.Enabled() {
		return slog.New(journalHandler{name: name})
	}
	return slog.New(slog.NewTextHandler(os.Stderr, nil)).With("daemon", strings.TrimPrefix(name, "cortex-"))
}

// journalHandler stores each attribute as a field too, so that `journalctl CORTEX_DEVICE=trainer` works.
type journalHandler struct {
	name  string
	attrs []slog.Attr
}

func (journalHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}

func (h journalHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Concat(h.attrs, attrs)
	return h
}

// WithGroup flattens: journal fields do not nest.
func (h journalHandler) WithGroup(string) slog.Handler { return h }

func (h journalHandler) Handle(_ context.Context, r slog.Record) error {
	words := []string{r.Message}
	fields := map[string]string{"SYSLOG_IDENTIFIER": h.name}
	r = r.Clone()
	r.AddAttrs(h.attrs...)
	for a := range r.Attrs {
		value := a.Value.Resolve().String()
		fields["CORTEX_"+strings.ToUpper(a.Key)] = value
		words = append(words, a.Key+"="+strconv.Quote(value))
	}
	priority := journal.PriInfo
	switch {
	case r.Level >= slog.LevelError:
		priority = journal.PriErr
	case r.Level >= slog.LevelWarn:
		priority = journal.PriWarning
	}
	return journal.Send(strings.Join(words, " "), priority, fields)
}

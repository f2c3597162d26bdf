package session

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"cortex/lib/api"
)

// Submit queues input as a turn of a session, or of a new session if id is empty. It returns once
// the prompt is durable. A key that the session has seen gets its first receipt and queues nothing.
func (st *Store) Submit(ctx context.Context, id, key string, input api.Input) (*api.Receipt, error) {
	if err := checkPrompt(key, input); err != nil {
		return nil, err
	}
	isNew := id == ""
	if isNew {
		id = idFor(key)
	}
	current := api.Settings{Backend: st.config.DefaultBackend}
	if s, err := st.Get(id); err == nil {
		// The key comes first: a repeat is no error, whatever has become of the login since.
		if receipt, err := s.receipt(key, input.Text); receipt != nil || err != nil {
			return receipt, err
		}
		current = s.Info().Settings
	} else if !isNew {
		return nil, err
	}

	input.Settings = api.Settings{
		Backend:  cmp.Or(input.Backend, current.Backend),
		Model:    cmp.Or(input.Model, current.Model),
		Thinking: cmp.Or(input.Thinking, current.Thinking),
		Cwd:      cmp.Or(input.Cwd, current.Cwd, st.ownCwd(id)),
	}
	if err := st.checkSettings(ctx, id, input.Settings); err != nil {
		return nil, err
	}
	s, err := st.session(id)
	if err != nil {
		return nil, err
	}
	return s.enqueue(key, input)
}

// idFor derives a new session's id from its first key, so that a repeated request finds the session.
func idFor(key string) string {
	sum := digest(key)
	return hex.EncodeToString(sum[:6])
}

// ownCwd is the working directory of a session that was given none.
func (st *Store) ownCwd(id string) string { return filepath.Join(st.dir, id, "work") }

func checkPrompt(key string, input api.Input) error {
	switch {
	case key == "" || len(key) > api.MaxKeySize:
		return badPrompt("a prompt needs a key of 1 to %d bytes", api.MaxKeySize)
	case len(input.Text) > api.MaxPromptSize:
		return badPrompt("the prompt is larger than %d MiB", api.MaxPromptSize>>20)
	case strings.TrimSpace(input.Text) == "":
		return badPrompt("the prompt is empty")
	}
	return nil
}

func (st *Store) checkSettings(ctx context.Context, id string, settings api.Settings) error {
	backend, err := st.config.Backends.Get(settings.Backend)
	if err != nil {
		return err
	}
	if settings.Cwd != st.ownCwd(id) {
		if !filepath.IsAbs(settings.Cwd) {
			return badPrompt("the working directory %.200q is not an absolute path", settings.Cwd)
		}
		if info, err := os.Stat(settings.Cwd); err != nil || !info.IsDir() {
			return badPrompt("the working directory %.200q is not a folder on the hub", settings.Cwd)
		}
	}
	return backend.Check(ctx, settings)
}

func badPrompt(format string, args ...any) error {
	return &api.Error{Status: http.StatusBadRequest, Code: api.CodeBadPrompt, Message: fmt.Sprintf(format, args...)}
}

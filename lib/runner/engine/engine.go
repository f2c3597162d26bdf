// Package engine is what the runner asks of a coding agent. Only the adapters below it know which
// program that is.
package engine

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"cortex/lib/api"
)

// A Backend starts engines of one kind.
type Backend interface {
	// Check says, with an *api.Error, why a turn with these settings could not run now.
	Check(context.Context, api.Settings) error
	// Open starts an engine and waits until it is ready. The engine outlives ctx.
	Open(context.Context, Spec) (Engine, error)
	// LoginCommand returns the program's own login.
	LoginCommand() (api.LoginCommand, error)
}

// A Spec describes the engine that a session needs.
type Spec struct {
	api.Settings
	Session      string
	Resume       string // from an earlier engine of the session, if there was one
	Lock         string // a file that the session's engines hold one at a time
	Instructions string // appended to the system prompt
	Plugin       string // a folder with skills/NAME/SKILL.md
	Tools        MCPServer
}

// CoreTools is the name under which engines know Spec.Tools.
const CoreTools = "cortex-core"

// An MCPServer is a program that offers tools on its standard streams.
type MCPServer struct {
	Command string
	Args    []string
	Env     map[string]string
}

// An Engine is one running agent that holds one conversation. No method but Close blocks.
type Engine interface {
	// Resume is the Spec.Resume with which a later engine carries the conversation on.
	Resume() string
	// Send starts a turn. The end event that answers it has the same Turn.
	Send(turn int, text string)
	// Interrupt asks for the running turn to end.
	Interrupt()
	// Events reports what the agent does, also between turns; an end without a Turn closes a turn
	// that the agent began by itself. The channel is closed when the agent has exited.
	Events() <-chan api.Event
	// Busy reports whether the agent has tasks in the background.
	Busy() bool
	// Close ends the agent and every process it started, and describes how it exited.
	Close() (exit string)
}

// Backends holds the backends by name.
type Backends map[string]Backend

// Get returns a backend, or an error that lists them.
func (b Backends) Get(name string) (Backend, error) {
	if backend, ok := b[name]; ok {
		return backend, nil
	}
	return nil, BadChoice("backend", name, slices.Sorted(maps.Keys(b)))
}

// BadChoice refuses a setting's value, and names the valid ones.
func BadChoice(setting, value string, choices []string) error {
	return &api.Error{
		Status:  http.StatusBadRequest,
		Code:    api.CodeBadPrompt,
		Message: fmt.Sprintf("unknown %s %.80q; the choices are: %s", setting, value, strings.Join(choices, ", ")),
	}
}

package wire

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"
)

// MaxInlineParams is the most that a Spec holds itself.
const MaxInlineParams = 48 << 10

// A Spec says what to run. Sending it again is safe: the id decides whether it starts or attaches.
type Spec struct {
	Action string `json:"action"`
	// Params is absent when they follow on StreamParams. Subject then stands in for the audit log.
	Params  json.RawMessage `json:"params,omitempty"`
	Subject string          `json:"subject,omitempty"`
	// Resume is set on every send but the first. The device answers it with KindAccept.
	Resume   bool    `json:"resume,omitempty"`
	Received Offsets `json:"received,omitzero"`
	// Cancelled is set once the caller has cancelled, so that a run which never arrived does not start now.
	Cancelled bool `json:"cancelled,omitempty"`
}

// Exit is how a run ended.
type Exit struct {
	Error      string  `json:"error,omitempty"`
	Code       string  `json:"code,omitempty"`
	Status     *int    `json:"status,omitempty"` // of the command, if the action ran one
	DurationMs int64   `json:"durationMs"`
	Lengths    Offsets `json:"lengths"`
}

// The kinds of failure in Exit.Code. An action's own errors have none.
const (
	CodeUnknown   = "outcome-unknown" // it may have run, in whole or part, and will not run again
	CodeTimeout   = "timeout"
	CodeCancelled = "cancelled"
	CodeBusy      = "busy"     // refused, so it did not run
	CodeProtocol  = "protocol" // a frame broke the rules
)

// UnattendedLimit is how long a run with no limit of its own goes on without a connection.
const UnattendedLimit = time.Hour

// Limit returns the time that an action may take, or 0 if there is no limit.
func Limit(action string, params json.RawMessage) time.Duration {
	// Malformed params are the action's to report.
	switch action {
	case ActionBash:
		var p BashParams
		if _ = json.Unmarshal(params, &p); !p.Background {
			return p.Timeout()
		}
		return FileActionTimeout
	case ActionExec:
		var p ExecParams
		_ = json.Unmarshal(params, &p)
		return p.Timeout()
	case ActionRead, ActionWrite, ActionEdit, ActionGlob, ActionGrep, ActionStat, ActionSignalRead, ActionSignalClear:
		return FileActionTimeout
	default:
		return 0
	}
}

// Subject returns the command, path, job or port that params name, and never a file's contents.
func Subject(params json.RawMessage) string {
	var p struct {
		Command  string      `json:"command"`
		FilePath string      `json:"file_path"`
		Path     string      `json:"path"`
		Pattern  string      `json:"pattern"`
		ID       string      `json:"id"`
		Port     json.Number `json:"port"`
	}
	_ = json.Unmarshal(params, &p) // malformed params have no subject
	return Shorten(cmp.Or(p.Command, p.FilePath, p.Path, p.Pattern, p.ID, p.Port.String()), 4<<10)
}

// Shorten cuts text to about limit bytes, between characters, and shows that it did.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

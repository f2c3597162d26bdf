// Package hook runs the user's commands around tool calls, and at the end of turns.
package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/notice"
	"cortex/lib/runner/engine"
	"cortex/lib/runner/live"
)

// Hooks are the files in config/hooks, as they are at each call.
type Hooks struct {
	dir    home.Dir
	env    []string
	files  *live.Folder[hook]
	faults sync.Map // the last that was reported, by path
}

// New returns the hooks of a home, whose commands start from env.
func New(dir home.Dir, env, backends []string) *Hooks {
	files := live.NewFolder(dir, dir.Config("hooks"), ".json", func(path string) (hook, error) { return read(dir, backends, path) })
	return &Hooks{dir: dir, env: env, files: files}
}

// Problem says what is wrong with the files.
func (h *Hooks) Problem() error {
	_, err := h.files.All()
	return err
}

// report raises a notice, but not for every call that meets the same fault.
func (h *Hooks) report(k hook, err error) {
	if last, _ := h.faults.Swap(k.path, err.Error()); last != err.Error() {
		notice.Post(h.dir, "runner", fmt.Sprintf("the hook %s failed: %v", k.path, err))
	}
}

// A Scope is the hooks as one agent meets them. It implements engine.Hooks.
type Scope struct {
	*Hooks
	Session  string
	Subagent string // which meets only those that can refuse a call
	Settings api.Settings
}

type payload = map[string]any

func (s Scope) matching(event string, tool ...string) (found []hook) {
	all, _ := s.files.All() // each broken file has had its notice
	for _, k := range all {
		inScope := len(k.backends) == 0 || slices.Contains(k.backends, s.Settings.Backend)
		if k.event == event && inScope && (len(tool) == 0 || slices.ContainsFunc(tool, k.tools.MatchString)) {
			found = append(found, k)
		}
	}
	return found
}

// commonNames gives the tools that every coding agent has one name, so that one hook serves all.
var commonNames = map[string]string{
	"bash": "Bash", "read": "Read", "write": "Write", "edit": "Edit", "grep": "Grep", "find": "Glob",
	"web_fetch": "WebFetch", "web_search": "WebSearch", "todo_write": "TodoWrite",
}

// describe returns a call as hooks are given it, and the names that a matcher may know its tool by.
func describe(event string, call api.ToolUse) (about payload, names []string) {
	input := payload{}
	_ = json.Unmarshal(call.Input, &input) // what is no object has no fields to offer
	name := cmp.Or(commonNames[call.Name], call.Name)
	if names = []string{name}; name != call.Name {
		if path, ok := input["path"]; ok {
			input["file_path"] = path
		}
	} else if name == strings.ToLower(name) && !strings.HasPrefix(name, "mcp__") {
		names = append(names, "mcp__"+engine.CoreTools+"__"+name)
	}
	return payload{"hook_event_name": event, "tool_name": name, "tool_input": input, "tool_use_id": call.ID}, names
}

// A verdict is what a hook may print, in the forms that Claude Code's own hooks use.
type verdict struct {
	Specific         *struct{ PermissionDecision, PermissionDecisionReason, AdditionalContext string } `json:"hookSpecificOutput"`
	Decision, Reason string
}

// readVerdict looks at the whole output and then at its last line, as a script may print other things first.
func readVerdict(stdout string) (v verdict) {
	if json.Unmarshal([]byte(stdout), &v) != nil {
		_ = json.Unmarshal([]byte(stdout[strings.LastIndexByte(stdout, '\n')+1:]), &v) // other output is no verdict
	}
	return v
}

// refuses takes "ask" for a no, as nobody has said yes.
func (v verdict) refuses() (reason string, refused bool) {
	if v.Specific != nil && slices.Contains([]string{"deny", "ask"}, strings.ToLower(v.Specific.PermissionDecision)) {
		return v.Specific.PermissionDecisionReason, true
	}
	return v.Reason, strings.EqualFold(v.Decision, "block")
}

// Before implements engine.Hooks. A hook that fails or hangs refuses the call, as a guard should; one
// whose command cannot be run at all is broken, and is passed over.
func (s Scope) Before(ctx context.Context, call api.ToolUse) string {
	about, names := describe("PreToolUse", call)
	for _, k := range s.matching(beforeTool, names...) {
		stdout, err := s.run(ctx, k, about)
		reason, refused := readVerdict(stdout).refuses()
		refusal := "The hook " + filepath.Base(k.path) + " refused this call: "
		switch {
		case errors.Is(err, errCannotRun):
			s.report(k, err)
		case err != nil:
			return refusal + err.Error()
		case refused:
			return refusal + reason
		}
	}
	return ""
}

// After implements engine.Hooks.
func (s Scope) After(ctx context.Context, call api.ToolUse, result string) string {
	if s.Subagent != "" {
		return ""
	}
	about, names := describe("PostToolUse", call)
	maps.Copy(about, payload{"tool_response": result, "is_error": call.Failed})
	var remarks []string
	for _, k := range s.matching(afterTool, names...) {
		remark, err := s.run(ctx, k, about)
		if v := readVerdict(remark); v.Specific != nil {
			remark = v.Specific.AdditionalContext
		}
		if err != nil && ctx.Err() == nil {
			s.report(k, err)
		} else if err == nil && remark != "" {
			remarks = append(remarks, remark)
		}
	}
	return strings.Join(remarks, "\n")
}

// AtEnd runs the hooks for a completed turn, and passes what each has for the agent to inject.
func (s Scope) AtEnd(ctx context.Context, end api.Event, inject func(key, prompt string) error) {
	about := payload{"hook_event_name": "Stop", "turn": end.Turn, "last_assistant_message": end.Text}
	for _, k := range s.matching(turnEnd) {
		prompt, err := s.run(ctx, k, about)
		if err == nil && k.injects && prompt != "" {
			err = inject(fmt.Sprintf("hook:%d:%.150s", end.Turn, filepath.Base(k.path)), prompt)
		}
		if err != nil && ctx.Err() == nil {
			s.report(k, err)
		}
	}
}

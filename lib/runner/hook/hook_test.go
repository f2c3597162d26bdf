package hook_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/runner/hook"
)

var call = api.ToolUse{Name: "bash", Input: []byte(`{"command": "ls"}`)}

// printing returns a hook that prints output. keys are added to its file.
func printing(t *testing.T, event, keys, output string) hook.Scope {
	t.Helper()
	dir := home.Dir(t.TempDir())
	file := fmt.Sprintf(`{"event": %q, "run": {"command": "cat output"}, %s}`, event, keys)
	for path, text := range map[string]string{dir.Config("hooks", "a.json"): file, dir.Path("output"): output} {
		if err := home.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return hook.Scope{Hooks: hook.New(dir, os.Environ(), []string{"claude", "pi"}), Settings: api.Settings{Backend: "pi"}}
}

func TestVerdicts(t *testing.T) {
	const form = `{"hookSpecificOutput": {"permissionDecision": %q, "permissionDecisionReason": "why"}}`
	const refused = "The hook a.json refused this call: why"
	for output, want := range map[string]string{
		fmt.Sprintf(form, "deny"):                             refused,
		fmt.Sprintf(form, "ask"):                              refused,
		"checking\n" + fmt.Sprintf(form, "deny") + "\n":       refused,
		"{\n\"decision\": \"block\",\n\"reason\": \"why\"\n}": refused,
		fmt.Sprintf(form, "allow"):                            "",
		"all is well":                                         "",
	} {
		if got := printing(t, "agent:pre-tool", `"matcher": "*"`, output).Before(t.Context(), call); got != want {
			t.Errorf("for %q got %q, want %q", output, got, want)
		}
	}
}

func TestRemarks(t *testing.T) {
	for output, want := range map[string]string{
		`{"hookSpecificOutput": {"additionalContext": "mind it"}}`: "mind it",
		`{"lint_errors": 3}`: `{"lint_errors": 3}`,
	} {
		if got := printing(t, "agent:post-tool", "", output).After(t.Context(), call, "done"); got != want {
			t.Errorf("for %q got %q, want %q", output, got, want)
		}
	}
}

func TestAMisspeltBackendIsReported(t *testing.T) {
	err := printing(t, "agent:pre-tool", `"scope": {"backends": ["claude-code"]}`, "").Problem()
	if !strings.Contains(fmt.Sprint(err), `a.json: line 1: "backends" may list ["claude" "pi"], not ["claude-code"]`) {
		t.Errorf("got %v", err)
	}
}

// Package claude drives Claude Code: one `claude -p` per engine, speaking stream-json.
package claude

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/uuid"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/runner/engine"
	"cortex/lib/runner/proctree"
)

// Name is the backend's name in settings.
const Name = "claude"

// Backend starts Claude Code.
type Backend struct {
	Home     home.Dir
	Program  string   // empty to look for it
	Env      []string // what every child starts from; it holds no credentials
	Launcher proctree.Launcher
}

const thinkingOff = "off"

var (
	thinkingLevels = []string{thinkingOff, "low", "medium", "high", "xhigh", "max"}
	modelChoices   = []string{"default", "fable", "opus", "sonnet", "haiku", "or a model's full name"}
	// Which names exist is for the endpoint to say.
	modelName = regexp.MustCompile(`^\w[\w.:/@\[\]-]{0,199}$`)
)

// Check implements engine.Backend.
func (b *Backend) Check(ctx context.Context, settings api.Settings) error {
	if settings.Thinking != "" && !slices.Contains(thinkingLevels, settings.Thinking) {
		return engine.BadChoice("thinking level", settings.Thinking, thinkingLevels)
	}
	if settings.Model != "" && !modelName.MatchString(settings.Model) {
		return engine.BadChoice("model", settings.Model, modelChoices)
	}
	program, err := b.find()
	if err != nil {
		return err
	}
	return b.checkLogin(ctx, program)
}

// Open implements engine.Backend.
func (b *Backend) Open(ctx context.Context, spec engine.Spec) (engine.Engine, error) {
	var backlog []api.Event
	for {
		a, err := b.start(ctx, spec, backlog)
		if err == nil {
			return a, nil
		}
		if !errors.Is(err, errNoConversation) || spec.Resume == "" {
			return nil, err
		}
		// The last engine died before it wrote anything, or Claude has cleaned its transcript up.
		spec.Resume = ""
		backlog = []api.Event{notice("Claude has no record of this session's earlier turns, and goes on without them")}
	}
}

func (b *Backend) start(ctx context.Context, spec engine.Spec, backlog []api.Event) (*agent, error) {
	program, err := b.find()
	if err != nil {
		return nil, err
	}
	account, err := b.readAccount()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(b.configDir(), 0o700); err != nil {
		return nil, err
	}
	conversation := cmp.Or(spec.Resume, uuid.NewString())
	args, err := arguments(spec, conversation)
	if err != nil {
		return nil, err
	}
	a := newAgent(conversation, account, backlog)
	a.tree, err = b.Launcher.Start(ctx, proctree.Command{
		Name:   spec.Session,
		Argv:   append([]string{program}, args...),
		Env:    slices.Concat(b.Env, b.ownEnv(), account.env()),
		Dir:    spec.Cwd,
		Lock:   spec.Lock,
		Stderr: a.stderr,
	})
	if err != nil {
		return nil, err
	}
	return a, a.greet(ctx)
}

// find looks anew each time, so that installing Claude Code needs no restart.
func (b *Backend) find() (string, error) {
	candidates := []string{home.Sibling("..", ".tools/engines/node_modules/.bin/claude"), "claude"}
	if b.Program != "" {
		candidates = []string{b.Program}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	missing := &api.Error{
		Status:  http.StatusFailedDependency,
		Code:    api.CodeNoEngine,
		Message: "Claude Code is not installed: there is no `claude` on the hub's PATH",
		Hint:    "run `make engines` in the checkout, or `npm install -g @anthropic-ai/claude-code`; CORTEX_CLAUDE names one elsewhere",
	}
	if b.Program != "" {
		missing.Message = fmt.Sprintf("Claude Code is not at %s", b.Program)
		missing.Hint = "correct or remove CORTEX_CLAUDE (the runner's --claude), then restart the hub"
	}
	return "", missing
}

func (b *Backend) configDir() string { return b.Home.Data("claude") }

// ownEnv keeps Cortex's Claude apart from the one that the user runs in a terminal.
func (b *Backend) ownEnv() []string {
	return []string{
		"CLAUDE_CONFIG_DIR=" + b.configDir(),
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", // which includes updating itself
	}
}

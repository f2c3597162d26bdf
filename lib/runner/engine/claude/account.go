package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/runner/engine/child"
)

const (
	apiKeyVar  = "ANTHROPIC_API_KEY"
	tokenVar   = "CLAUDE_CODE_OAUTH_TOKEN"
	baseURLVar = "ANTHROPIC_BASE_URL"
)

// An account says how Claude reaches its model. With no key or token, Claude uses its own login.
type account struct {
	apiKey, token, baseURL string

	host    string // of the endpoint, safe to show
	envFile string
}

func (b *Backend) readAccount(mode string) (account, error) {
	env, err := b.host.Home.Env()
	if err != nil {
		return account{}, err
	}
	a := account{
		apiKey:  env.Get(apiKeyVar),
		token:   env.Get(tokenVar),
		baseURL: env.Get(baseURLVar),
		envFile: b.host.Home.Config(".env"),
	}
	switch {
	case mode == api.ModePlan:
		a.apiKey = ""
	case mode == api.ModeAPI && a.apiKey == "":
		return account{}, &api.Error{
			Status:  http.StatusFailedDependency,
			Code:    api.CodeNoLogin,
			Message: fmt.Sprintf("the mode %s needs %s", mode, apiKeyVar),
			Hint:    fmt.Sprintf("put it in %s, or choose the mode %s", a.envFile, api.ModePlan),
		}
	}
	endpoint, err := url.Parse(cmp.Or(a.baseURL, "https://api.anthropic.com"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		// The value is not quoted: it may hold a password.
		return account{}, &api.Error{
			Status:  http.StatusFailedDependency,
			Message: baseURLVar + " is not an http:// or https:// URL",
			Hint:    "correct or remove it " + a.whereSet(baseURLVar),
		}
	}
	a.host = endpoint.Host
	return a, nil
}

func (a account) env() (env []string) {
	for name, value := range map[string]string{apiKeyVar: a.apiKey, tokenVar: a.token, baseURLVar: a.baseURL} {
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (a account) whereSet(name string) string {
	if os.Getenv(name) != "" {
		return "in the hub's environment, then restart the hub"
	}
	return "in " + a.envFile
}

// refused explains an endpoint's 401.
func (a account) refused() *api.Error {
	var name string
	switch {
	case a.apiKey != "":
		name = apiKeyVar
	case a.token != "":
		name = tokenVar
	default:
		return &api.Error{Code: api.CodeNoLogin, Message: "Claude's login is no longer accepted", Hint: "run `cortex auth login`"}
	}
	return &api.Error{
		Code:    api.CodeNoLogin,
		Message: fmt.Sprintf("%s refused %s", a.host, name),
		Hint:    "correct or remove it " + a.whereSet(name),
	}
}

func (b *Backend) checkLogin(ctx context.Context, path, mode string) error {
	account, err := b.readAccount(mode)
	if err != nil || account.apiKey != "" || account.token != "" {
		return err
	}
	stamp := home.Stamp(filepath.Join(b.configDir(), ".credentials.json"))
	if stamp != "" && b.loggedIn.Load() == stamp {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, child.StartLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "auth", "status", "--json")
	cmd.Env, cmd.Dir, cmd.WaitDelay = slices.Concat(b.host.Env, b.ownEnv()), "/", time.Second
	out, runErr := cmd.Output() // being logged out is a failure too, so the output decides
	var status struct{ LoggedIn bool }
	if err := json.Unmarshal(out, &status); err != nil {
		return fmt.Errorf("`%s auth status` gave no answer: %w", path, cmp.Or(runErr, err))
	}
	if status.LoggedIn {
		b.loggedIn.Store(stamp)
		return nil
	}
	return &api.Error{
		Status:  http.StatusFailedDependency,
		Code:    api.CodeNoLogin,
		Message: "Cortex's Claude is not logged in (the login of `claude` in your terminal is separate)",
		Hint:    fmt.Sprintf("run `cortex auth login`, or put %s=... in %s", apiKeyVar, account.envFile),
	}
}

// LoginCommand implements engine.Backend.
func (b *Backend) LoginCommand() (api.LoginCommand, error) {
	path, err := b.host.Find(program)
	if err != nil {
		return api.LoginCommand{}, err
	}
	return api.LoginCommand{
		Argv: []string{path, "auth", "login", "--claudeai"},
		Env:  b.ownEnv(),
		Note: fmt.Sprintf("this login is separate from that of `claude` in your terminal: Cortex keeps Claude's "+
			"transcripts, settings and login in %s, so that neither disturbs the other", b.configDir()),
	}, os.MkdirAll(b.configDir(), 0o700)
}

package claude

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/runner/engine"
	"cortex/lib/runner/engine/child"
	"cortex/lib/runner/proctree"
)

func (b *Backend) variable(name string) engine.Variable {
	return engine.Variable{Home: b.host.Home, Name: name}
}

func (b *Backend) loginFile() string { return filepath.Join(b.configDir(), ".credentials.json") }

// A storedLogin is what we read of Claude's own: its dates, and which tokens there are.
type storedLogin struct {
	AccessToken, RefreshToken        presence
	ExpiresAt, RefreshTokenExpiresAt int64
}

type presence bool

func (p *presence) UnmarshalJSON(text []byte) error {
	*p = string(text) != "null" && string(text) != `""`
	return nil
}

func (b *Backend) storedLogin() storedLogin {
	text, _ := os.ReadFile(b.loginFile()) // one that we cannot read, Claude cannot use
	file, _ := child.Decode[struct{ ClaudeAIOAuth storedLogin }](text)
	return file.ClaudeAIOAuth
}

// Secrets returns the tokens of Claude's own login, to be blanked in what engines print.
func (b *Backend) Secrets() []string {
	text, _ := os.ReadFile(b.loginFile()) // nor can an agent read it
	file, _ := child.Decode[struct {
		ClaudeAIOAuth struct{ AccessToken, RefreshToken string }
	}](text)
	return []string{file.ClaudeAIOAuth.AccessToken, file.ClaudeAIOAuth.RefreshToken}
}

// auth runs `claude auth ...` with none of the credentials that engines get from us.
func (b *Backend) auth(ctx context.Context, args ...string) (stdout []byte, err error) {
	path, err := b.host.Find(program)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(b.configDir(), 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, child.StartLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, append([]string{"auth"}, args...)...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = slices.Concat(b.host.Env, b.ownEnv()), "/", time.Second
	stdout, err = cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("`claude auth %s`: %w: %.500s", args[0], err, bytes.TrimSpace(exit.Stderr))
	}
	return stdout, err
}

type authStatus struct {
	LoggedIn, StoredClaudeAILogin bool
	AuthMethod                    string
}

// subscribed is more than LoggedIn, which a key in Claude's settings makes true as well.
func (s authStatus) subscribed() bool {
	return s.LoggedIn && (s.AuthMethod == "claude.ai" || s.StoredClaudeAILogin)
}

func (b *Backend) authStatus(ctx context.Context) (status authStatus, err error) {
	out, runErr := b.auth(ctx, "status", "--json") // being logged out is a failure too, so the output decides
	if err := json.Unmarshal(out, &status); err != nil {
		return status, cmp.Or(runErr, fmt.Errorf("`claude auth status` gave no answer: %w", err))
	}
	return status, nil
}

// Roster implements engine.Accounts.
func (b *Backend) Roster(ctx context.Context) (engine.Roster, error) {
	env, err := b.host.Home.Env()
	if err != nil {
		return engine.Roster{}, err
	}
	status, err := b.authStatus(ctx)
	if err != nil {
		return engine.Roster{}, err
	}
	var held []api.Credential
	if env.Get(apiKeyVar) != "" {
		held = append(held, b.variable(apiKeyVar).Credential(api.AuthAPIKey))
	}
	if status.LoggedIn && status.AuthMethod != "claude.ai" {
		held = append(held, engine.Credential(api.AuthAPIKey, filepath.Join(b.configDir(), "settings.json"), engine.Lifetime{}))
	}
	if login := b.storedLogin(); status.subscribed() {
		held = append(held, engine.Credential(api.AuthOAuth, b.loginFile(), engine.Lifetime{
			Expires: time.UnixMilli(login.ExpiresAt), Renewable: bool(login.RefreshToken), RefreshExpires: time.UnixMilli(login.RefreshTokenExpiresAt),
		}))
	}
	if env.Get(tokenVar) != "" {
		held = append(held, b.variable(tokenVar).Credential(api.AuthOAuth))
	}
	return engine.Roster{Accounts: []api.Account{{
		Provider: vendor, Label: program.Title, Capabilities: []string{api.AuthOAuth, api.AuthAPIKey}, Credentials: held,
	}}}, nil
}

// Payer implements engine.Accounts.
func (b *Backend) Payer(_ context.Context, settings api.Settings) (provider, authType string) {
	env, _ := b.host.Home.Env() // a broken file has no key
	if settings.Mode == api.ModeAPI || settings.Mode != api.ModePlan && env.Get(apiKeyVar) != "" {
		return vendor, api.AuthAPIKey
	}
	return vendor, api.AuthOAuth
}

// Login implements engine.Accounts.
func (b *Backend) Login(ctx context.Context, _, authType string, user engine.Dialogue) (remark string, err error) {
	if authType == api.AuthAPIKey {
		return "", b.variable(apiKeyVar).Login(ctx, "Anthropic", user)
	}
	if err := b.subscribe(ctx, user); err != nil {
		return "", err
	}
	status, err := b.authStatus(ctx)
	if err != nil {
		return "", err
	}
	if !status.subscribed() {
		return "", errors.New("`claude auth login` ended, but `claude auth status` shows no subscription")
	}
	if _, usual := b.Payer(ctx, api.Settings{}); usual == api.AuthAPIKey {
		remark = fmt.Sprintf("Sessions in the mode %s still use %s; the mode %s uses the subscription.", api.ModeAPI, apiKeyVar, api.ModePlan)
	}
	return remark, nil
}

// subscribe relays `claude auth login`, which exchanges the code and stores the tokens by itself.
func (b *Backend) subscribe(ctx context.Context, user engine.Dialogue) error {
	path, err := b.host.Find(program)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(b.configDir(), 0o700); err != nil {
		return err
	}
	stderr := make(complaints, 64)
	tree, err := b.host.Launcher.Start(ctx, proctree.Command{
		Name: "claude-login", Argv: []string{path, "auth", "login", "--claudeai"}, Dir: "/",
		Env:  slices.Concat(b.host.Env, b.ownEnv(), []string{"BROWSER=true"}), // the user's browser is elsewhere
		Lock: filepath.Join(b.configDir(), ".login.lock"), Stderr: stderr,
	})
	if err != nil {
		return err
	}
	links := make(chan string, 1)
	go findLink(bufio.NewScanner(tree.Stdout), links)
	step := api.LoginStep{Kind: api.StepEnter, Message: "Open the link, sign in, and paste the code that the page shows", Secret: true}
	var reason string
	for running := true; running; {
		select {
		case step.URL, running = <-links:
			if running {
				user.Show(step)
			}
		case code := <-user.Answers:
			reason = ""
			_, _ = fmt.Fprintln(tree.Stdin, code) // this fails once Claude has exited, which closes links
		case words := <-stderr:
			if reason += words; strings.Contains(reason, "full code") { // it waits for another try
				step.Message, reason = strings.TrimSpace(reason), ""
				user.Show(step)
			}
		case <-ctx.Done():
			tree.Close()
			return ctx.Err()
		}
	}
	if state := tree.Close(); !state.Success() {
		for len(stderr) > 0 {
			reason += <-stderr
		}
		return errors.New(cmp.Or(strings.TrimSpace(reason), "`claude auth login` ended with "+state.String()))
	}
	return nil
}

// findLink sends the first link in the output, and closes links at its end.
func findLink(stdout *bufio.Scanner, links chan<- string) {
	defer close(links)
	stdout.Split(bufio.ScanWords)
	for found := false; stdout.Scan(); {
		if !found && strings.HasPrefix(stdout.Text(), "https://") {
			found = true
			links <- stdout.Text()
		}
	}
}

// complaints is a writer that never blocks: what has no room is dropped.
type complaints chan string

func (c complaints) Write(p []byte) (int, error) {
	select {
	case c <- string(p):
	default:
	}
	return len(p), nil
}

// Logout implements engine.Accounts.
func (b *Backend) Logout(ctx context.Context, _, authType string) (remark string, err error) {
	if authType != api.AuthAPIKey {
		remark, err = b.unsubscribe(ctx)
		err = errors.Join(err, b.variable(tokenVar).Remove())
	}
	if authType != api.AuthOAuth {
		err = errors.Join(err, b.variable(apiKeyVar).Remove())
	}
	return remark, err
}

// unsubscribe returns Claude's words, which say whether Anthropic has revoked the login too.
func (b *Backend) unsubscribe(ctx context.Context) (remark string, err error) {
	if home.Stamp(b.loginFile()) == "" {
		return "", nil
	}
	out, err := b.auth(ctx, "logout")
	if err != nil {
		return "", err
	}
	status, err := b.authStatus(ctx)
	if err == nil && status.subscribed() {
		err = errors.New("`claude auth logout` ended, but `claude auth status` still shows a subscription")
	}
	return string(bytes.TrimSpace(out)), err
}

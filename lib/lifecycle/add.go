package lifecycle

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	"cortex/lib/api"
	"cortex/lib/lifecycle/remote"
	"cortex/lib/machines"
	"cortex/lib/wire"
)

var errLocal = errors.New("that is the hub's own machine, whose client the hub looks after")

// add installs, registers and launches a client, and returns once it is online.
func (t *task) add(ctx context.Context) (any, error) {
	if err := t.checkInstall(); err != nil {
		return nil, err
	}
	if t.Host == "" {
		return t.addUnmanaged(ctx)
	}
	m, route, err := t.install(ctx)
	if err != nil {
		return nil, err
	}
	keys := map[string]any{"ssh": t.Host, "managed": nil, "win": nil, "clientConnection": route}
	if route == machines.RouteDirect {
		keys["clientConnection"], keys["clientReversePort"] = nil, nil
	}
	if strings.HasPrefix(m.Platform, "windows") {
		keys["win"] = true
	}
	if strings.Contains(t.dev.entry.Command, "client.mjs") {
		t.step("dropping its clientCommand, which starts the Node client")
		keys["clientCommand"] = nil
	}
	if err := t.register(ctx, keys); err != nil {
		return nil, err
	}
	return t.relaunch(ctx, m)
}

// bootstrap only installs. A client that is running goes on until it is restarted.
func (t *task) bootstrap(ctx context.Context) (any, error) {
	if err := t.checkInstall(); err != nil {
		return nil, err
	}
	if t.Host == "" {
		return nil, errors.New("--host is needed for a machine that has no \"ssh\" in machines.json")
	}
	m, route, err := t.install(ctx)
	if err != nil {
		return nil, err
	}
	return api.ClientResult{Device: t.Device, Platform: m.Platform, Route: route, Home: m.Home}, nil
}

// checkInstall refuses bad flags before anything is touched, and fills in what the registry knows.
func (t *task) checkInstall() error {
	entry := t.dev.entry
	if t.ServerURL != "" {
		if u, err := url.Parse(t.ServerURL); err != nil || u.Host == "" || u.Scheme != "ws" && u.Scheme != "wss" {
			return fmt.Errorf("--server-url must look like ws://HOST:PORT or wss://HOST/PATH, not %q", t.ServerURL)
		}
	}
	t.Host = cmp.Or(t.Host, entry.SSH)
	switch {
	case t.local:
		return errLocal
	case entry.SSH != "" && t.Host != entry.SSH:
		return &api.Error{
			Message: fmt.Sprintf("%s is already registered, at %s", t.Device, entry.SSH),
			Hint:    "choose another name, remove it first, or edit \"ssh\" in machines.json",
		}
	case t.ServerHost != "" && t.ServerURL != "":
		return errors.New("--server-host and --server-url exclude each other")
	case strings.Contains(t.ServerHost, "/") || strings.Count(t.ServerHost, ":") == 1:
		return fmt.Errorf("--server-host is a name or address alone, not %q; see --server-port and --server-url", t.ServerHost)
	case t.ServerPort < 0 || t.ServerPort > 65535:
		return errors.New("--server-port must be from 1 to 65535")
	case t.Route != "" && t.Route != machines.RouteDirect && t.Route != machines.RouteReverse:
		return fmt.Errorf("--route must be direct or ssh-reverse, not %q", t.Route)
	case t.Route == machines.RouteReverse && t.Host == "":
		return errors.New("--route ssh-reverse needs --host")
	}
	if t.ServerHost == "" && t.ServerURL == "" {
		t.Route = cmp.Or(t.Route, entry.Connection)
	}
	return machines.Machine{Name: t.Device, Dir: cmp.Or(t.Dir, "~")}.Check()
}

func (t *task) register(ctx context.Context, keys map[string]any) error {
	if t.Dir != "" {
		keys["cortexPath"] = t.Dir
	}
	t.step("registering it in machines.json")
	if err := machines.Put(t.dev.Home, t.Device, keys); err != nil {
		return err
	}
	return t.sync(ctx)
}

// install leaves a working client in current/ with a new token, or else all as it was.
func (t *task) install(ctx context.Context) (m *remote.Machine, route string, err error) {
	if _, err = t.dev.open(ctx, t); err != nil {
		return nil, "", err
	}
	// The login may have waited for a person. The home is chosen anew, with nobody else choosing.
	t.dev.installing.Lock()
	defer t.dev.installing.Unlock()
	if m, err = t.dev.open(ctx, t); err != nil {
		return nil, "", err
	}
	b, err := t.dev.buildFor(m.Platform)
	if err != nil {
		return nil, "", err
	}
	binary, err := os.ReadFile(b.path)
	if err != nil {
		return nil, "", err
	}
	t.step("uploading the %s client (%.1f MB) to %s:%s", m.Platform, float64(b.size)/1e6, m.Host, m.Home)
	machine, tidy := m, context.WithoutCancel(ctx)
	defer func() {
		if err != nil {
			_ = machine.Unstage(tidy) // the next upload does it too
		}
	}()
	if err := m.Stage(ctx, binary, b.hash); err != nil {
		return nil, "", fmt.Errorf("the upload failed, and what was installed is untouched: %w", err)
	}

	token := rand.Text()
	before, err := t.dev.gateway.SetToken(ctx, t.Device, api.HashToken(token))
	if err != nil {
		return nil, "", err
	}
	config, route, err := t.findRoute(ctx, m, token)
	if err == nil {
		t.step("writing its config, with a token of its own")
		err = m.Configure(tidy, config)
	}
	if err != nil {
		_, undoErr := t.dev.gateway.SetToken(tidy, t.Device, before)
		return nil, "", errors.Join(err, undoErr)
	}
	t.dev.records.rejected.delete(t.Device)
	m.HasToken = true
	return m, route, m.Activate(tidy)
}

// findRoute has the staged client try to reach the hub, and returns its config.
func (t *task) findRoute(ctx context.Context, m *remote.Machine, token string) (config wire.ClientConfig, route string, err error) {
	config = t.clientConfig(m.HubAddr, token)
	if t.Route == machines.RouteReverse {
		return config, t.Route, nil
	}
	t.step("checking whether it can reach the hub at %s", cmp.Or(config.ServerURL, net.JoinHostPort(config.ServerHost, strconv.Itoa(config.ServerPort))))
	err = m.Check(ctx, config)
	if public := config; err != nil && strings.HasPrefix(t.ServerURL, "wss:") {
		public.ServerKey = "" // a reverse proxy shows a certificate of its own
		if err = m.Check(ctx, public); err == nil {
			config = public
		}
	}
	switch {
	case err == nil:
		return config, machines.RouteDirect, nil
	case t.Route != "" || t.ServerHost != "" || t.ServerURL != "":
		return config, "", &api.Error{
			Message: fmt.Sprintf("%s cannot reach the hub, which listens on %s: %v", t.Device, t.view.port.Addr, err),
			Hint:    "open the port with `cortex init --listen`, or pass `--route ssh-reverse`",
		}
	}
	t.step("it cannot, so it will connect through an SSH tunnel")
	return config, machines.RouteReverse, ctx.Err()
}

// clientConfig has the address that the flags give, else the one that the gateway is bound to, else guess.
func (t *task) clientConfig(guess, token string) wire.ClientConfig {
	config := wire.ClientConfig{ServerURL: t.ServerURL, ServerKey: t.view.port.KeyPin, Token: token, DeviceName: t.Device}
	if listen := t.view.listenAddr(); t.ServerURL == "" {
		if !listen.Addr().IsUnspecified() {
			guess = listen.Addr().String()
		}
		config.ServerHost, config.ServerPort = cmp.Or(t.ServerHost, guess, loopback), cmp.Or(t.ServerPort, int(listen.Port()))
	}
	return config
}

// addUnmanaged registers a machine whose client the user starts, and returns the config for it.
func (t *task) addUnmanaged(ctx context.Context) (any, error) {
	if _, online := t.view.online[t.Device]; online {
		return nil, &api.Error{
			Message: fmt.Sprintf("%s is already registered and online, and a new token would lock it out", t.Device),
			Hint:    "choose another name, or remove it first",
		}
	}
	hostname, _ := os.Hostname() // only a guess
	config := t.clientConfig(hostname, rand.Text())
	if strings.HasPrefix(t.ServerURL, "wss:") {
		config.ServerKey = "" // a reverse proxy shows a certificate of its own
	}
	if _, err := t.dev.gateway.SetToken(ctx, t.Device, api.HashToken(config.Token)); err != nil {
		return nil, err
	}
	if err := t.register(ctx, map[string]any{"managed": false}); err != nil {
		return nil, err
	}
	if t.ServerURL == "" && t.view.listenAddr().Addr().IsLoopback() {
		t.step("note: other machines cannot reach this hub before `cortex init --listen 0.0.0.0` and a restart")
	}
	return api.ClientResult{Device: t.Device, Route: machines.RouteDirect, Config: &config}, nil
}

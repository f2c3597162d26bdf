package lifecycle

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"sync"
	"time"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/machines"
	"cortex/lib/supervise"
	"cortex/lib/systemd"
	"cortex/lib/wire"
)

// localClient is the client that makes the hub a device too. Under systemd it is a unit of its own,
// and so outlives this daemon; elsewhere it is a child.
type localClient struct {
	*fleet
	trouble trouble

	acting  sync.Mutex // guards all below
	running wire.ClientConfig
	child   func() // stops it, if there is one
}

func (l *localClient) keepUp() {
	defer func() {
		l.acting.Lock()
		defer l.acting.Unlock()
		l.stopChild()
	}()
	for {
		v, changed := l.current()
		var retry <-chan time.Time
		if v.hasRegistry && v.online != nil {
			err := l.reconcile(l.ctx, v, false)
			if l.trouble.set(machines.HubName, err); err != nil {
				retry = time.After(2 * time.Second)
			}
		}
		select {
		case <-changed:
		case <-retry:
		case <-l.ctx.Done():
			return
		}
	}
}

// reconcile makes sure that the client runs with the present config, or not at all if no machine is local.
func (l *localClient) reconcile(ctx context.Context, v view, restart bool) error {
	l.acting.Lock()
	defer l.acting.Unlock()
	machine, _ := v.registry.Local()
	want := wire.ClientConfig{
		// The key is pinned even on loopback, where another user could take the port while the hub is down.
		ServerHost: v.ownAddr().Addr().String(), ServerPort: int(v.ownAddr().Port()), ServerKey: v.port.KeyPin,
		DeviceName: machine.Name, Token: l.running.Token,
	}
	if want == l.running && !restart {
		return nil
	}
	// A file of its own leaves config/cortex-client.json to a hub that is also another's device.
	path := l.Home.Data("hub-client.json")
	var stored wire.ClientConfig
	_ = home.ReadJSON(path, &stored) // if it is missing or damaged, it differs
	// The client reads all else anew for each connection, so only a new name is worth its commands.
	if restart || stored.DeviceName != want.DeviceName {
		if err := l.stop(ctx); err != nil {
			return err
		}
	}
	if stored.DeviceName != want.DeviceName && stored.DeviceName != "" {
		if _, err := l.gateway.SetToken(ctx, stored.DeviceName, ""); err != nil {
			return err
		}
	}
	if want.Token = cmp.Or(stored.Token, rand.Text()); stored != want {
		text, _ := json.Marshal(want) // cannot fail
		if err := home.WriteFile(path, text, 0o600); err != nil {
			return err
		}
	}
	if want.DeviceName != "" {
		if _, err := l.gateway.SetToken(ctx, want.DeviceName, api.HashToken(want.Token)); err != nil {
			return err
		}
		binary, err := l.install(v.settings)
		if err == nil {
			err = l.start(ctx, []string{binary, "--config", path})
		}
		if err != nil {
			return err
		}
	}
	l.running = want
	return nil
}

// install returns the binary to run. As a rule that is a copy in client/current, where the client
// can update itself like any other. An install without our record is somebody's own, and is left alone.
func (l *localClient) install(settings home.Settings) (string, error) {
	own, record, installed := home.Sibling("cortex-client"), l.Home.Path("client", "local-install.json"), l.Home.Path("client", "current", "cortex-client")
	want, err := readBuild(own)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(record); errors.Is(err, fs.ErrNotExist) {
		if others, _ := os.ReadDir(l.Home.Path("client", "current")); len(others) > 0 {
			return own, nil
		}
		// The record comes first, so that an install which is cut short is finished next time.
		if home.WriteFile(record, []byte(`{"owner": "cortex-lifecycle"}`+"\n"), 0o600) != nil {
			return own, nil // a full disk is when the device is needed most
		}
	}
	if have, err := readBuild(installed); err == nil && (have.hash == want.hash || !settings.ClientUpdates) {
		return installed, nil
	}
	binary, err := os.ReadFile(own)
	if err != nil || home.WriteFile(installed, binary, 0o700) != nil {
		return own, err
	}
	return installed, nil
}

func (l *localClient) start(ctx context.Context, argv []string) error {
	if l.Systemd {
		return withManager(ctx, func(m *systemd.Manager) error {
			env := []string{"CORTEX_HOME=" + string(l.Home), "PATH=" + os.Getenv("PATH")}
			return m.StartService(ctx, systemd.ClientUnit, "Cortex client of the hub's own machine", argv, env)
		})
	}
	if l.child == nil {
		ctx, cancel := context.WithCancel(l.ctx)
		ended := make(chan struct{})
		l.child = func() { cancel(); <-ended }
		go func() {
			defer close(ended)
			supervise.Run(ctx, "the hub's own client (see logs/)", func(ctx context.Context) *exec.Cmd {
				cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
				cmd.Env = l.ChildEnv()
				return cmd
			})
		}()
	}
	return nil
}

func (l *localClient) stop(ctx context.Context) error {
	l.running = wire.ClientConfig{}
	if l.Systemd {
		return withManager(ctx, func(m *systemd.Manager) error { return m.Stop(ctx, systemd.ClientUnit) })
	}
	l.stopChild()
	return nil
}

func (l *localClient) stopChild() {
	if l.child != nil {
		l.child()
		l.child = nil
	}
}

func withManager(ctx context.Context, use func(*systemd.Manager) error) error {
	m, err := systemd.Connect(ctx)
	if err != nil {
		return err
	}
	defer m.Close()
	return use(m)
}

package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/machines"
	"cortex/lib/service"
	"cortex/lib/supervise"
	"cortex/lib/systemd"
	"cortex/lib/wire"
)

// localClient is the client that makes the hub a device too. Under systemd it is a unit of its own,
// and so outlives this daemon; elsewhere it is a child.
type localClient struct {
	daemon  *service.Daemon
	gateway *api.Gateway
	child   func() // stops it, if there is one
}

// reconcile makes sure that the client runs with the present config, or not at all if no machine is local.
func (l *localClient) reconcile(ctx context.Context) error {
	config, err := l.config(ctx)
	if err != nil {
		return err // one that is running stays
	}
	// A file of its own leaves config/cortex-client.json to a hub that is also another's device.
	path := l.daemon.Home.Data("hub-client.json")
	var stored wire.ClientConfig
	_ = home.ReadJSON(path, &stored) // if it is missing or damaged, it differs
	// The client reads all else anew for each connection, so only a new name is worth its commands.
	if stored.DeviceName != config.DeviceName {
		if err := l.stop(ctx); err != nil {
			return err
		}
	}
	if stored != config {
		text, _ := json.Marshal(config) // cannot fail
		if err := home.WriteFile(path, text, 0o600); err != nil {
			return err
		}
	}
	if config.DeviceName == "" {
		return nil
	}
	binary, err := exec.LookPath(home.Sibling("cortex-client"))
	if err != nil {
		return err
	}
	return l.start(ctx, []string{binary, "--config", path})
}

func (l *localClient) config(ctx context.Context) (none wire.ClientConfig, err error) {
	registry, err := machines.Load(l.daemon.Home)
	if err != nil {
		return none, err
	}
	machine, ok := registry.Local()
	if !ok {
		return none, nil
	}
	env, err := l.daemon.Home.Env()
	if err != nil {
		return none, err
	}
	token := env.Get(wire.TokenVariable)
	if token == "" {
		return none, errors.New(wire.TokenVariable + " is not set; `cortex init` adds one")
	}
	port, err := l.gateway.DevicePort(ctx)
	if err != nil {
		return none, err
	}
	addr, err := netip.ParseAddrPort(port.Addr)
	if err != nil {
		return none, fmt.Errorf("the gateway's port: %w", err)
	}
	host := addr.Addr().String()
	if addr.Addr().IsUnspecified() {
		host = "127.0.0.1"
	}
	// The key is pinned even on loopback, where another user could take the port while the hub is down.
	return wire.ClientConfig{
		ServerHost: host, ServerPort: int(addr.Port()), ServerKey: port.KeyPin, Token: token, DeviceName: machine.Name,
	}, nil
}

func (l *localClient) start(ctx context.Context, argv []string) error {
	if l.daemon.Systemd {
		return withManager(ctx, func(m *systemd.Manager) error {
			env := []string{"CORTEX_HOME=" + string(l.daemon.Home), "PATH=" + os.Getenv("PATH")}
			return m.StartService(ctx, systemd.ClientUnit, "Cortex client of the hub's own machine", argv, env)
		})
	}
	if l.child == nil {
		ctx, cancel := context.WithCancel(ctx)
		ended := make(chan struct{})
		l.child = func() { cancel(); <-ended }
		go func() {
			defer close(ended)
			supervise.Run(ctx, "the hub's own client (see logs/)", func(ctx context.Context) *exec.Cmd {
				cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
				cmd.Env = l.daemon.ChildEnv()
				return cmd
			})
		}()
	}
	return nil
}

func (l *localClient) stop(ctx context.Context) error {
	if l.daemon.Systemd {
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

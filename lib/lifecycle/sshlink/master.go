package sshlink

import (
	"context"
	"errors"
	"fmt"
	"net"

	"golang.org/x/crypto/ssh"
)

const lendHint = "set ControlMaster, ControlPath and ControlPersist for this host and log in once with ssh"

// borrow connects through the user's ControlMaster, if one is running and still reaches the host.
func borrow(ctx context.Context, c *config) (*Conn, error) {
	if !c.enabled("controlpath") {
		return nil, errors.New("no ControlPath is set")
	}
	a := newAttempt(ctx, c)
	defer a.end()
	path := c.get("controlpath")
	socket, err := new(net.Dialer).DialContext(a.ctx, "unix", path)
	if err != nil {
		return nil, fmt.Errorf("no master is running: %w", err)
	}
	line := watch(socket)
	keep := context.AfterFunc(a.ctx, func() { _ = line.Close() })
	conn, channels, requests, err := ssh.NewControlClientConn(line)
	if err == nil {
		client := ssh.NewClient(conn, channels, requests)
		if err = pingThroughMaster(client); err == nil && keep() {
			return newConn(client, line, &master{path: path, options: c.options}), nil
		}
	}
	_ = line.Close()
	return nil, fmt.Errorf("the master at %s: %w", path, a.blame(err))
}

// pingThroughMaster opens and closes a session, since a master passes on no keepalive request.
func pingThroughMaster(client *ssh.Client) error {
	session, err := client.NewSession()
	if err == nil {
		_ = session.Close()
	} else if _, answered := errors.AsType[*ssh.OpenChannelError](err); !answered {
		return err
	}
	return nil
}

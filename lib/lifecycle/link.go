package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"cortex/lib/lifecycle/remote"
	"cortex/lib/lifecycle/sshlink"
)

// A link is a device's SSH connection. It is kept, so that a login which took a person's answer
// goes on serving.
type link struct {
	host    string
	conn    *sshlink.Conn // nil if there is none
	tunnel  *tunnel
	retries backOff
	refusal error // set by a refused login, which only a person or an edit has tried again
}

func (l *link) done() <-chan struct{} {
	if l.conn == nil {
		return nil
	}
	return l.conn.Done()
}

func (l *link) ended() bool {
	select {
	case <-l.done():
		return true
	default:
		return false
	}
}

func (l *link) close() {
	if l.conn != nil {
		l.closeTunnel()
		_ = l.conn.Close()
		l.conn = nil
	}
}

// open returns the device's machine, logging in if need be. t is nil unless a person asked.
func (d *device) open(ctx context.Context, t *task) (*remote.Machine, error) {
	host := d.entry.SSH
	if t != nil {
		host = cmp.Or(t.Host, host)
	}
	if d.link.conn != nil && host == d.link.host && !d.link.ended() {
		m, err := remote.Open(ctx, d.link.conn.Client, d.name)
		if err == nil || !d.link.ended() {
			return m, err
		}
	}
	d.link.close()
	if err := d.logIn(ctx, host, t); err != nil {
		return nil, err
	}
	return remote.Open(ctx, d.link.conn.Client, d.name)
}

func (d *device) logIn(ctx context.Context, host string, t *task) error {
	options := sshlink.Options{ConfigFile: d.SSHConfig, Env: d.ChildEnv(), BorrowOnly: t == nil && d.link.refusal != nil}
	agents := []string{d.records.agents.get(d.name), os.Getenv("SSH_AUTH_SOCK")}
	if t != nil {
		t.step("connecting to %s", host)
		agents = append([]string{t.AgentSocket}, agents...)
		if options.AcceptNew = t.AcceptNew; t.Interactive {
			options.Ask = t.ask
		}
	}
	for _, socket := range agents {
		if _, err := os.Stat(socket); err == nil {
			options.AgentSocket = socket
			break
		}
	}

	conn, err := sshlink.Dial(ctx, host, options)
	switch {
	case err == nil:
		d.link.conn, d.link.host = conn, host
		if !conn.Borrowed {
			d.link.refusal = nil
		}
		if t != nil && t.AgentSocket != "" {
			d.records.agents.set(d.name, t.AgentSocket)
		}
	case options.BorrowOnly:
		return d.link.refusal
	case t == nil && errors.Is(err, sshlink.ErrRefused):
		d.link.refusal = fmt.Errorf("%w; the hub will not try again before `cortex client restart --device %s`", err, d.name)
		d.tell("%s: %v", d.name, d.link.refusal)
		return d.link.refusal
	}
	return err
}

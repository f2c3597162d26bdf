package service

import (
	"context"
	"flag"
	"testing"
)

func TestTheEnvironmentFillsOnlyADaemonsOwnFlags(t *testing.T) {
	t.Setenv("CORTEX_HOME", t.TempDir())
	for _, key := range []string{"CORTEX_SSH_CONFIG", "CORTEX_CLIENTS", "CORTEX_SYSTEMD"} {
		t.Setenv(key, "true")
	}
	t.Setenv("CORTEX_VERSION", "1.2.3")
	flags := flag.NewFlagSet("cortex-test", flag.ContinueOnError)
	filled, given := flags.String("ssh-config", "", ""), flags.String("clients", "", "")
	var systemd bool
	status := MainUnbound(flags, []string{"--clients", "given"}, func(_ context.Context, d *Daemon) error {
		systemd = d.Systemd
		return nil
	})
	if status != 0 || systemd || *filled != "true" || *given != "given" {
		t.Errorf("status %d, --systemd %v, --ssh-config %q, --clients %q", status, systemd, *filled, *given)
	}
}

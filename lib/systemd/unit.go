package systemd

import (
	"context"
	"os"
	"os/user"
	"path/filepath"
	"strings"
)

// A Unit is what the manager knows of one.
type Unit struct {
	Name    string
	File    string // empty if it has none
	Active  bool
	Enabled bool
	Stale   bool   // its files have changed since they were read
	Listen  string // a socket's first address
}

// Unit describes one, which need not exist.
func (m *Manager) Unit(ctx context.Context, name string) (Unit, error) {
	all, err := m.conn.GetAllPropertiesContext(ctx, name)
	u := Unit{
		Name: name, Active: all["ActiveState"] == "active",
		Enabled: all["UnitFileState"] == "enabled", Stale: all["NeedDaemonReload"] == true,
	}
	if all["LoadState"] == "loaded" {
		u.File, _ = all["FragmentPath"].(string)
	}
	if pairs, _ := all["Listen"].([][]any); len(pairs) > 0 {
		u.Listen, _ = pairs[0][1].(string)
	}
	return u, err
}

// Failed lists the hub's units that have failed.
func (m *Manager) Failed(ctx context.Context) (names []string, err error) {
	units, err := m.conn.ListUnitsByPatternsContext(ctx, []string{"failed"}, []string{"cortex*"})
	for _, unit := range units {
		names = append(names, unit.Name)
	}
	return names, err
}

// Lingers reports whether this user's manager starts at boot and outlasts the last logout, and if
// not, the command that makes it.
func Lingers() (lingers bool, command string) {
	name := os.Getenv("USER")
	if self, err := user.Current(); err == nil {
		name = self.Username
	}
	_, err := os.Stat(filepath.Join("/var/lib/systemd/linger", name)) // logind's own record
	return err == nil && name != "", strings.TrimSpace("sudo loginctl enable-linger " + name)
}

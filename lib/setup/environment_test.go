package setup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSearchPath(t *testing.T) {
	const nvm = ".nvm/versions/node/"
	for name, c := range map[string]struct {
		programs   []string
		path, want string
	}{
		"relative and repeated folders go": {nil, "~/bin::.:bin:~/bin", "~/bin:~/.local/bin"},
		"the newest Node.js with an engine comes first": {
			[]string{nvm + "v9.9.0/bin/pi", nvm + "v22.19.0/bin/pi", nvm + "v24.0.0/bin/node"}, "~/bin", "~/" + nvm + "v22.19.0/bin:~/bin:~/.local/bin",
		},
		"the shell's own engine wins":           {[]string{"bin/pi", nvm + "v22.19.0/bin/pi"}, "~/bin", "~/bin:~/.local/bin"},
		"and so does the Node.js it has chosen": {[]string{nvm + "v22.1.0/bin/pi", nvm + "v24.0.0/bin/pi"}, "~/" + nvm + "v22.1.0/bin", "~/" + nvm + "v22.1.0/bin:~/.local/bin"},
	} {
		t.Run(name, func(t *testing.T) {
			userHome := t.TempDir()
			for _, program := range c.programs {
				path := filepath.Join(userHome, program)
				if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, nil, 0o700) != nil {
					t.Fatal("cannot write", path)
				}
			}
			t.Setenv("HOME", userHome)
			t.Setenv("NVM_DIR", "")
			t.Setenv("PATH", strings.ReplaceAll(c.path, "~", userHome))
			if got := strings.ReplaceAll(SearchPath(), userHome, "~"); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAgentSocketOfOneLogin(t *testing.T) {
	for socket, want := range map[string]bool{
		"/tmp/ssh-XXXXabc123/agent.4242": true, "/home/me/.ssh/agent/s.abc.sshd.def": true,
		"/run/user/1000/keyring/ssh": false, "/home/me/.ssh/agent.sock": false,
	} {
		t.Setenv("SSH_AUTH_SOCK", socket)
		if path, fleeting := AgentSocket(); path != socket || fleeting != want {
			t.Errorf("%s: got %q, %v", socket, path, fleeting)
		}
	}
}

func TestLinksOfAnEarlierInstallAreReplaced(t *testing.T) {
	installed, config := t.TempDir(), t.TempDir()
	for unit, target := range map[string]string{"cortex.target": "/opt/old/share/systemd/user/cortex.target", "cortex-web.socket": os.DevNull} {
		if os.WriteFile(filepath.Join(installed, unit), nil, 0o600) != nil || os.Symlink(target, filepath.Join(config, unit)) != nil {
			t.Fatal("cannot set up", unit)
		}
	}
	if err := linkUnits(installed, config); err != nil {
		t.Fatal(err)
	}
	for unit, want := range map[string]string{"cortex.target": filepath.Join(installed, "cortex.target"), "cortex-web.socket": os.DevNull} {
		if got, err := os.Readlink(filepath.Join(config, unit)); got != want {
			t.Errorf("%s leads to %q (%v), want %s", unit, got, err, want)
		}
	}
}

package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/kballard/go-shellquote"

	"cortex/lib/machines"
	"cortex/lib/setup"
)

// config reads the files that no daemon can do without, so it works while the hub is down. The
// runner reports on the rest.
func (e *exam) config(context.Context) (findings []Finding) {
	if _, err := os.Stat(e.dir.Config()); errors.Is(err, fs.ErrNotExist) {
		return []Finding{found(Fail, "home", "there is no hub in %s", e.dir).fix("run `cortex init`, or set CORTEX_HOME to the home that you have")}
	}
	_, socketErr := e.dir.Socket("lifecycle") // the longest name
	env, envErr := e.dir.Env()
	if envErr == nil {
		_, tokenErr := setup.SharedToken(e.dir)
		_, portsErr := setup.Ports(env)
		envErr = errors.Join(tokenErr, portsErr)
	}
	_, registryErr := machines.Load(e.dir)
	_, settingsErr := e.dir.Settings()
	const edit = "correct the file as the message says; a running hub reads it again by itself"
	for _, file := range []struct {
		subject, good, fix string
		err                error
	}{
		{"home", string(e.dir), "move the home, and run `cortex init` with the new CORTEX_HOME", socketErr},
		{"data", "its format is one that this release reads", "install the release that wrote it, or restore a backup from before that", e.dir.CheckFormat()},
		{".env", "valid", edit, envErr}, {"machines.json", "valid", edit, registryErr}, {"settings.json", "valid, or absent", edit, settingsErr},
	} {
		if file.err != nil {
			findings = append(findings, failed(file.subject, file.err, file.fix))
		} else {
			findings = append(findings, found(OK, file.subject, "%s", file.good))
		}
	}
	return findings
}

// secrets are patterns, in the home, of what nobody else may read. The sockets in run/ ask for no token.
var secrets = []string{
	"run", "config/.env", "config/mcp.json", "data/gateway-key.pem", "data/hub-client.json",
	"data/claude/.credentials.json", "data/codex/auth.json", "data/pi/auth.json", "data/workspace-key.pem",
}

// userSecrets are those in the user's home, which other programs share.
var userSecrets = []string{".aistatus/gateway.yaml", ".pi/agent/auth.json"}

// guarded are patterns of what nobody else may write, since that would let them run commands.
var guarded = []string{".", "config", "config/*", "config/*/*", "data", "data/*", "hooks", "hooks/*", "client", "client/*", "client/*/*"}

func (e *exam) permissions(context.Context) (findings []Finding) {
	var foreign, readable, writable []string
	for _, pattern := range slices.Concat(secrets, guarded) {
		names, _ := fs.Glob(os.DirFS(string(e.dir)), pattern) // the patterns are valid
		for _, name := range names {
			path := e.dir.Path(name)
			info, err := os.Stat(path)
			if err != nil {
				continue // a link to nothing
			}
			owner := info.Sys().(*syscall.Stat_t)
			switch mode := info.Mode().Perm(); {
			case int(owner.Uid) != os.Geteuid() && !linked(path):
				foreign = append(foreign, path)
			case slices.Contains(secrets, name) && mode&0o077 != 0:
				if name == pattern {
					readable = append(readable, path)
				}
			case (mode&0o002 != 0 || mode&0o020 != 0 && int(owner.Gid) != os.Getegid()) && !shielded(string(e.dir), path):
				writable = append(writable, path)
			}
		}
	}
	if userHome, err := os.UserHomeDir(); err == nil {
		for _, name := range userSecrets {
			path := filepath.Join(userHome, name)
			if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
				readable = append(readable, path)
			}
		}
	}
	if len(foreign) > 0 {
		findings = append(findings, found(Fail, "owner", "%s belongs to another user, as after `sudo cortex`", foreign[0]).
			fix("if this home is yours: `sudo chown -R %d:%d %s`", os.Geteuid(), os.Getegid(), shellquote.Join(string(e.dir))))
	}
	if len(readable) > 0 {
		findings = append(findings, found(Fail, "secrets", "%s is not private", readable[0]).fix("`chmod go= %s`", shellquote.Join(readable...)))
	}
	if len(writable) > 0 {
		findings = append(findings, found(Fail, "files", "other users can change %s", writable[0]).fix("`chmod go-w %s`", shellquote.Join(writable...)))
	}
	if findings == nil {
		return []Finding{found(OK, "home", "the secrets are private, and only you can change the files")}
	}
	return findings
}

// linked allows for config that lives elsewhere, such as in a store that root owns.
func linked(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// shielded reports whether a folder between the home and path keeps other users out.
func shielded(top, path string) bool {
	for path != top && !linked(path) {
		path = filepath.Dir(path)
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o011 == 0 {
			return true
		}
	}
	return false
}

package service

import (
	"os"
	"slices"
	"strings"
)

// withheld are the starts of the entries that no child inherits: what systemd meant for this
// process alone, and the hub's secrets.
var withheld = []string{
	"LISTEN_", "NOTIFY_SOCKET=", "WATCHDOG_", "JOURNAL_STREAM=", "INVOCATION_ID=", "SYSTEMD_EXEC_PID=",
	"CORTEX_", "ANTHROPIC_", "CLAUDE", "SLACK_", "FEISHU_",
}

// ChildEnv is the environment to start a child from. The caller appends the secrets that child needs.
func (d *Daemon) ChildEnv() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc(withheld, func(start string) bool { return strings.HasPrefix(entry, start) })
	})
	return append(env, "CORTEX_HOME="+string(d.Home))
}

package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cortex/lib/cortextest"
)

func TestCommandLine(t *testing.T) {
	for _, want := range []struct {
		args, stdin    string
		status         int
		stdout, stderr string
	}{
		{},
		{args: "--version", stdout: "dev\n"},
		{args: "-h", stderr: "claude mcp add"},
		{args: "--nosuch", status: 2, stderr: "not defined"},
		{args: "--http", status: 1, stderr: "cortex up"},
		{args: "serve", status: 2, stderr: "USAGE"},
		{args: "--session ../x", status: 2, stderr: "an id is"},
		{stdin: "hello\n", status: 1, stderr: "cortex-mcp: invalid character"},
	} {
		var stderr strings.Builder
		cmd := exec.Command(filepath.Join(cortextest.Bin(t), "cortex-mcp"), strings.Fields(want.args)...)
		cmd.Env, cmd.Stdin, cmd.Stderr = cortextest.Environ(t, cortextest.TempDir(t)), strings.NewReader(want.stdin), &stderr
		stdout, err := cmd.Output()
		if cmd.ProcessState.ExitCode() != want.status || string(stdout) != want.stdout || !strings.Contains(stderr.String(), want.stderr) {
			t.Errorf("got %v, stdout %q, stderr %q; want %+v", err, stdout, stderr.String(), want)
		}
	}
}

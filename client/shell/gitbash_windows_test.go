package shell

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGitBashLookup(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	inOrder := []string{`mine`, `x64\Git\bin`, `x86\Git\bin`, `user\Git\bin`, `tools`}
	for _, dir := range append([]string{`Windows\System32`, `Microsoft\WindowsApps`, `Git\bin`, `.`}, inOrder...) {
		must(t, os.MkdirAll(dir, 0o700))
		must(t, os.WriteFile(dir+`\bash.exe`, nil, 0o700))
	}
	t.Setenv(gitBashVariable, root+`\mine\bash.exe`)
	t.Setenv("ProgramFiles", root+`\x64`)
	t.Setenv("ProgramFiles(x86)", root+`\x86`)
	t.Setenv("PATH", strings.ReplaceAll(`@\Windows\system32\;@\Microsoft\WindowsApps;.;;@\user\Git\cmd;@\tools`, "@", root))
	for _, dir := range inOrder {
		want := filepath.Join(root, dir, "bash.exe")
		if got, err := gitBash(); got != want {
			t.Fatalf("got %q, %v, want %s", got, err, want)
		}
		must(t, os.Remove(want))
		if dir == "mine" {
			_, err := gitBash()
			wantError(t, err, gitBashVariable)
			t.Setenv(gitBashVariable, "")
		}
	}
	t.Setenv("ProgramFiles", "")
	_, err := new(Pool).Start(t.Context(), Command{Script: "pwd"})
	wantError(t, err, "cannot start bash: install Git for Windows")
}

package home

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func withEnv(t *testing.T, text string) Dir {
	dir := Dir(t.TempDir())
	if err := WriteFile(dir.Config(".env"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestEnvironmentWinsOverTheFile(t *testing.T) {
	t.Setenv("CORTEX_TEST_B", "outer")
	env, err := withEnv(t, "\ufeff# note\r\nexport CORTEX_TEST_A = 'a b'\r\nCORTEX_TEST_B=inner").Env()
	if err != nil || env.Get("CORTEX_TEST_A") != "a b" || env.Get("CORTEX_TEST_B") != "outer" {
		t.Errorf("%v, %q", err, env)
	}
}

func TestEnvErrorNamesTheLineAndNoSecret(t *testing.T) {
	for _, bad := range []string{"KEY=\"secret\nC=secret\n", "secret\nC=secret\n", "secret", "set KEY=secret"} {
		_, err := withEnv(t, "A=1\nB='two\nlines'\n"+bad).Env()
		if text := fmt.Sprint(err); !strings.Contains(text, ".env: line 4") || strings.Contains(text, "secret") {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func TestSetEnvKeepsOtherLines(t *testing.T) {
	dir := withEnv(t, "# mine\nA=old\nB=kept # why")
	if err := dir.SetEnv("A", "new value"); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(dir.Config(".env")); string(got) != "# mine\nB=kept # why\nA=\"new value\"\n" {
		t.Errorf("%q", got)
	}
}

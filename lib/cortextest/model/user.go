package model

import (
	"path/filepath"
	"strings"
	"testing"

	"cortex/lib/cortextest"
	"cortex/lib/home"
)

// A User has a throwaway home in which every engine talks to one scripted model.
type User struct {
	Model *Server
	Dir   string   // the user's home, and $WORK in the script
	Home  home.Dir // of a hub that is yet to start

	t testing.TB
}

// NewUser serves a script until the test ends.
func NewUser(t testing.TB, script string) *User {
	t.Helper()
	u := &User{t: t, Dir: cortextest.TempDir(t)}
	u.Home = home.Dir(filepath.Join(u.Dir, ".cortex"))
	var err error
	if u.Model, err = Start(strings.ReplaceAll(script, "$WORK", u.Dir)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(u.Model.Close)
	if err := u.Model.Configure(u.Dir, u.Home); err != nil {
		t.Fatal(err)
	}
	return u
}

// StartHub starts the user's hub with the pinned engines, or skips the test. env wins over the usual environment.
func (u *User) StartHub(env ...string) *cortextest.Hub {
	usual := cortextest.Environ(u.t, u.Dir)
	for _, engine := range []string{"claude", "pi", "codex"} {
		usual = append(usual, "CORTEX_"+strings.ToUpper(engine)+"="+Engine(u.t, engine))
	}
	return cortextest.StartHubIn(u.t, u.Dir, append(usual, env...))
}

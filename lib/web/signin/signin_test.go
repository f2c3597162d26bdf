package signin

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCodesAndSignInsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, err := Open(filepath.Join(t.TempDir(), "sign-ins.json"))
		check(t, err)
		late, _, err := store.NewCode()
		check(t, err)
		time.Sleep(codeLife)
		code, _, err := store.NewCode()
		check(t, err)
		time.Sleep(time.Second)
		if _, err := store.Redeem(late, "phone"); !errors.Is(err, ErrBadCode) {
			t.Errorf("an old code gave %v", err)
		}
		secret, err := store.Redeem(code, "phone")
		check(t, err)
		for _, visit := range []struct {
			after    time.Duration
			admitted bool
		}{{idleLife, true}, {idleLife, true}, {idleLife + time.Second, false}} {
			time.Sleep(visit.after)
			if _, _, ok := store.Check(secret); ok != visit.admitted {
				t.Errorf("after %v away, admitted is %t", visit.after, ok)
			}
		}
	})
}

func TestDamagedFileSaysWhatToDo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sign-ins.json")
	check(t, os.WriteFile(path, []byte(`{"signIns": [`), 0o600))
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "deleting") {
		t.Errorf("got %v", err)
	}
}

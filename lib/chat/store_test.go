package chat

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheStoreSurvivesDamageAndStaysSmall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		path := filepath.Join(t.TempDir(), "store")
		check(os.WriteFile(path, []byte(`{"key":"n/old","value":1}`+"\nnoise\n"+`{"key":"n/torn","val`), 0o600))
		s, err := openStore(path)
		check(err)
		lasting, brief := table[int]{s, "n/", 0}, table[int]{s, "n/", time.Hour}
		check(brief.set("brief", 1))
		check(lasting.set("gone", 1))
		check(lasting.remove("gone"))
		time.Sleep(2 * time.Hour)
		s.limit = s.lines
		check(lasting.set("new", 2))
		if s.close(); s.lines != 2 {
			t.Errorf("it has %d lines after a rewrite", s.lines)
		}

		lasting.store, err = openStore(path)
		check(err)
		defer lasting.store.close()
		if value, _ := lasting.get("new"); value != 2 || !slices.Equal(lasting.keys(""), []string{"new", "old"}) {
			t.Errorf("it holds %q", lasting.keys(""))
		}
	})
}

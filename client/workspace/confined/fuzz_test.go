package confined

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"cortex/lib/wire"
)

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"", "a.txt", "./x//y/", "../outside/secret", "x/../../outside/secret", "/etc", `..\outside`, "x/aux.c", ".. /outside", "名前 1.txt", "a\xffb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		r := newRig(t)
		name, err := Clean(given)
		if err != nil {
			r.refused(given)
			return
		}
		if again, err := Clean(name); err != nil || again != name || !filepath.IsLocal(name) || !fs.ValidPath(strings.ToValidUTF8(name, "_")) {
			t.Fatalf("%q becomes %q, and then %q: %v", given, name, again, err)
		}
		if r.write(given, "written", "", atOnce) == nil {
			if read, err := r.Read(t.Context(), wire.ReadFileParams{Path: name}); err != nil || r.get(name) != "written" {
				t.Errorf("%q was written, but is not at %q: %v, %v", given, name, read, err)
			}
		}
		r.neighbourIsIntact(given)
	})
}

// Package skills holds the skills that every agent is given.
package skills

import (
	"bytes"
	"embed"
	"io/fs"
	"os"
	"path/filepath"

	"cortex/lib/home"
)

//go:embed */SKILL.md
var embedded embed.FS

// Install writes them to data/plugins, where engines can read them, and returns the plugin's folder.
func Install(dir home.Dir) (string, error) {
	plugin := dir.Data("plugins", "cortex-system")
	names, err := fs.Glob(embedded, "*/SKILL.md")
	for _, name := range names {
		text, _ := embedded.ReadFile(name) // it was just listed
		// A hub that runs from a checkout is not on PATH.
		text = bytes.ReplaceAll(text, []byte("{{cortex}}"), []byte(home.Sibling("cortex")))
		path := filepath.Join(plugin, "skills", name)
		if stored, _ := os.ReadFile(path); err == nil && !bytes.Equal(stored, text) {
			err = home.WriteFile(path, text, 0o600)
		}
	}
	return plugin, err
}

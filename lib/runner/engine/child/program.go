package child

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/runner/proctree"
)

// A Host is what the runner gives every adapter.
type Host struct {
	Home     home.Dir
	Path     string   // of the engine's program; empty to look for it
	Env      []string // what every child starts from; it holds none of the hub's secrets
	Launcher proctree.Launcher
}

// A Program is an engine's command.
type Program struct {
	Name    string // on PATH, and of the runner's flag for it
	Title   string
	Package string // at npm
}

// Find looks anew each time, so that installing an engine needs no restart.
func (h Host) Find(p Program) (string, error) {
	candidates := []string{home.Sibling("..", ".tools/engines/bin", p.Name), p.Name}
	if h.Path != "" {
		candidates = []string{h.Path}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	variable := "CORTEX_" + strings.ToUpper(p.Name)
	missing := &api.Error{
		Status:  http.StatusFailedDependency,
		Code:    api.CodeNoEngine,
		Message: fmt.Sprintf("%s is not installed: there is no `%s` on the hub's PATH", p.Title, p.Name),
		Hint:    fmt.Sprintf("run `make engines` in the checkout, or `npm install -g %s`; %s names one elsewhere", p.Package, variable),
	}
	if h.Path != "" {
		missing.Message = fmt.Sprintf("%s is not at %s", p.Title, h.Path)
		missing.Hint = fmt.Sprintf("correct or remove %s (the runner's --%s), then restart the hub", variable, p.Name)
	}
	return "", missing
}

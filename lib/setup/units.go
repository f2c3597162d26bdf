package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cortex/lib/api"
	"cortex/lib/home"
)

// Units writes the drop-ins for what the installed units cannot know: the home, the ports and
// PATH. It returns their folder, or "" if these binaries have no units, as in a checkout.
func Units(dir home.Dir, deviceAddr, mcpAddr string) (string, error) {
	const unitFolder = "share/systemd/user"
	prefix := home.Sibling("..")
	units, err := fs.Glob(os.DirFS(filepath.Join(prefix, unitFolder)), "cortex*")
	if len(units) == 0 {
		return "", err
	}
	config, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	config = filepath.Join(config, "systemd", "user")

	dropIns := map[string]string{
		"cortex-.service":       fmt.Sprintf("[Service]\nEnvironment=%s %s\n", assignment("CORTEX_HOME", string(dir)), assignment("PATH", os.Getenv("PATH"))),
		"cortex-devices.socket": listenOn(deviceAddr),
		"cortex-mcp.socket":     listenOn(mcpAddr),
	}
	for _, daemon := range api.Daemons {
		socket, err := dir.Socket(daemon)
		if err != nil {
			return "", err
		}
		dropIns["cortex-"+daemon+".socket"] = listenOn(socket)
	}
	for unit, text := range dropIns {
		text = "# Written by `cortex init`, which replaces it. Put your own settings in another file.\n" + text
		if err := home.WriteFile(filepath.Join(config, unit+".d", "10-init.conf"), []byte(text), 0o644); err != nil {
			return "", err
		}
	}

	if searched := []string{"/usr", "/usr/local", filepath.Join(os.Getenv("HOME"), ".local")}; !slices.Contains(searched, prefix) {
		for _, unit := range units {
			err := os.Symlink(filepath.Join(prefix, unitFolder, unit), filepath.Join(config, unit))
			if err != nil && !errors.Is(err, fs.ErrExist) {
				return "", err
			}
		}
	}
	return config, nil
}

func listenOn(address string) string {
	return fmt.Sprintf("[Socket]\nListenStream=\nListenStream=%s\n", literal(address))
}

func assignment(name, value string) string { return strconv.Quote(name + "=" + literal(value)) }

// literal keeps systemd from reading a % as a specifier.
func literal(text string) string { return strings.ReplaceAll(text, "%", "%%") }

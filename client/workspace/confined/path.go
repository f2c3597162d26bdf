package confined

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"cortex/lib/wire"
)

const maxPath = 4096

// deviceName matches what Windows takes for a device in any folder, and with any extension.
var deviceName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[0-9¹²³]) *(\.|$)`)
})

// Clean returns the one spelling of a path below the root, which is "." for the root itself. The rules are
// the same on every system.
func Clean(given string) (string, error) {
	var why string
	switch {
	case len(given) > maxPath:
		return "", fmt.Errorf("the path is longer than %d bytes", maxPath)
	case strings.HasPrefix(given, "/"):
		why = "a path must be relative to the workspace's root"
	case strings.ContainsAny(given, `\:`) || strings.ContainsFunc(given, unicode.IsControl):
		why = "a path has no backslash, colon or control character; folders are parted by /"
	}
	for name := range strings.SplitSeq(given, "/") {
		switch {
		case why != "" || name == ".":
		case name == "..":
			why = "a path cannot go up with .."
		case strings.HasSuffix(name, ".") || strings.HasSuffix(name, " "):
			why = "a name cannot end in a dot or a space"
		case deviceName().MatchString(name):
			why = "that is the name of a device on Windows"
		}
	}
	if why != "" {
		return "", fmt.Errorf("%q is refused: %s", wire.Shorten(given, 200), why)
	}
	return path.Clean(given), nil
}

// about puts name in the place of whatever path the system had in an error.
func about(name string, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	} else if e, ok := errors.AsType[*os.LinkError](err); ok {
		err = e.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

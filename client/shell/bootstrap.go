package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

// What a shell reports.
const (
	reportReady      = 'r' // the profile has run
	reportStarted    = 's'
	reportBadDir     = 'd'
	reportInitFailed = 'i'
	reportDied       = 'x' // written by us, after anything that it wrote
)

// bootstrap runs after the profile, with /dev/null on 0, 1 and 2. From 40 on, above the descriptors
// that profiles use and that bash closes, it has the command, its report, and the command's stdin,
// stdout and stderr. It runs whenReady before it reads. A command that does not arrive up to its
// closing NUL is not run; dismissed is. It is one line, so that errors count the command's own lines.
func bootstrap(whenReady, dismissed string) string {
	return strings.Join([]string{
		`__cortex_init=$1`, `set --`,
		`builtin eval "$__cortex_init" || { builtin printf i >&41; exit; }`,
		whenReady,
		`IFS= builtin read -r -d '' -u 40 __cortex_dir && IFS= builtin read -r -d '' -u 40 __cortex_command || ` + dismissed,
		`builtin hash -r`,
		`builtin cd -- "$__cortex_dir" || { builtin printf d >&41; exit; }`,
		`builtin printf s >&41`,
		`builtin unset -f exec`, // behind builtin, its redirections would not last
		`exec 0<&42 1>&43 2>&44 40<&- 41>&- 42<&- 43>&- 44>&-`,
		`builtin eval "$__cortex_command"`,
	}, "; ")
}

// order is a command as the bootstrap reads it.
func order(dir, script string) string { return dir + "\x00" + script + "\x00" }

// notBegun explains any report but reportStarted.
func notBegun(ctx context.Context, report byte, dir string) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case report == reportBadDir:
		return badDir(dir)
	case report == reportInitFailed:
		return errors.New("not run: the device's shellInit in machines.json failed")
	default:
		return errors.New("not run: the login shell ended while reading its profile; " +
			"look for exec or exit in ~/.bash_profile, ~/.profile, ~/.bashrc and shellInit")
	}
}

// badDir explains why a command cannot start in dir.
func badDir(dir string) error {
	cause := errors.New("not a folder that this user may enter")
	if _, err := os.Stat(dir); err != nil {
		cause = errors.Unwrap(err)
	}
	return fmt.Errorf("not run: cannot start in %s: %w (see the device's cortexPath in machines.json)", dir, cause)
}

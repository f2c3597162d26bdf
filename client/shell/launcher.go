//go:build windows || linux

// Linux has this only for its test.

package shell

// launcher starts the bootstrap on Windows, which passes a child only its three standard handles.
// The command comes ahead of its input, and the report ahead of its output. There is not one quote
// in it, as Windows and MSYS disagree about those.
const launcher = `exec 40<&0 41>&1 42<&0 43>&1 44>&2 </dev/null >/dev/null 2>&1; IFS=; set -f; ` +
	`set -- $CORTEX_BOOTSTRAP bash $CORTEX_SHELL_INIT; unset CORTEX_BOOTSTRAP CORTEX_SHELL_INIT; exec $BASH -l -c $@`

// viaLauncher returns bash's arguments and further environment. The flags keep ~/.bashrc and
// $BASH_ENV from printing ahead of the report.
func viaLauncher(init string) (args, env []string) {
	return []string{"--norc", "-p", "-c", launcher}, []string{"CORTEX_BOOTSTRAP=" + bootstrap(":", "exit"), "CORTEX_SHELL_INIT=" + init}
}

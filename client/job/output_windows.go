package job

import "io"

// An output has little to do on Windows, where a child gets only its three standard handles. The
// shell's own pipe feeds the log, and ends with the shell.
type output struct{}

func newOutput(io.Writer) (*output, error) { return new(output), nil }

func (*output) redirect() string { return "exec 2>&1; " }
func (*output) catchUp()         {}
func (*output) drain()           {}

package base

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"cortex/lib/run"
	"cortex/lib/wire"
)

// exec runs a command through the bash action, so its output comes at the end, within that action's limits.
func (d *Device) exec(ctx context.Context, r *run.Request, p wire.ExecParams) (*wire.ExecResult, error) {
	if p.Terminal != nil {
		return nil, d.tooOld("give a command a terminal")
	}
	if p.Piped && !isEmpty(r.Stdin) {
		return nil, fmt.Errorf("%w; pass -n to run it with no input", d.tooOld("pass stdin to a command"))
	}
	if p.Timeout() > wire.MaxBashTimeout {
		return nil, d.tooOld(fmt.Sprintf("run a command for more than %v", wire.MaxBashTimeout))
	}
	data, err := d.command(ctx, wire.ActionBash, wire.BashParams{
		Command:   d.preamble(p.Dir) + p.Command,
		TimeoutMs: cmp.Or(p.Timeout(), wire.MaxBashTimeout).Milliseconds(),
	})
	if err != nil {
		return nil, err
	}
	var ended wire.BashResult
	if err := json.Unmarshal(data, &ended); err != nil {
		return nil, fmt.Errorf("malformed result: %w", err)
	}
	r.Status = &ended.ExitCode
	r.Spill()
	_, outErr := io.WriteString(r.Stdout, ended.Stdout)
	_, errErr := io.WriteString(r.Stderr, ended.Stderr)
	return &wire.ExecResult{ExitCode: ended.ExitCode}, errors.Join(outErr, errErr)
}

func (d *Device) tooOld(toDo string) error {
	return fmt.Errorf("not run: %s has an older client, which cannot %s", d.hello.Device, toDo)
}

// isEmpty reports whether input ends at once, as that of a script's closed pipe does.
func isEmpty(input io.Reader) bool {
	ended := make(chan bool, 1)
	go func() {
		_, err := input.Read(make([]byte, 1))
		ended <- errors.Is(err, io.EOF)
	}()
	select {
	case empty := <-ended:
		return empty
	case <-time.After(time.Second):
		return false
	}
}

// preamble enters the folder that the caller asked for, as the base protocol has no param for it.
func (d *Device) preamble(dir string) string {
	if dir == "" {
		return ""
	}
	return fmt.Sprintf("cd -- %s 2>/dev/null; cd -- %s || exit\n", quotePath(d.machine().Dir), quotePath(dir))
}

func quotePath(path string) string {
	home := ""
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, path = `"$HOME"`, path[1:]
	}
	return home + "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

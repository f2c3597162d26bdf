package search

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"cortex/lib/clip"
)

const maxComplaintChars = 4000

// HasRipgrep reports whether Grep would use rg.
func HasRipgrep() bool {
	_, err := exec.LookPath("rg")
	return err == nil
}

func ripgrep(ctx context.Context, q query, emit func(string)) error {
	cmd := exec.CommandContext(ctx, "rg", ripgrepArgs(q)...)
	if q.isDir {
		cmd.Dir = q.path // rg takes a glob as relative to its working folder
	}
	complaint := clip.New(maxComplaintChars)
	cmd.Stderr = complaint
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	const separator = string(filepath.Separator)
	root := strings.TrimSuffix(q.path, separator) + separator
	for r := bufio.NewReader(stdout); ; {
		line, err := r.ReadString('\n')
		if err != nil {
			break // rg ends every line, unless it is killed
		}
		if rest, ok := strings.CutPrefix(line, "."+separator); ok && q.isDir {
			line = root + rest
		}
		emit(strings.TrimSuffix(line, "\n"))
	}

	err = cmd.Wait()
	message := strings.TrimSpace(complaint.String())
	switch status := cmd.ProcessState.ExitCode(); {
	case err == nil || ctx.Err() != nil:
		return err
	case status == 1, status == 2 && message == "": // no match; a file that could not be read
		return nil
	case status == 2:
		return errors.New(message)
	}
	return fmt.Errorf("rg: %w", err)
}

// ripgrepArgs joins each value to its flag, so that none can be taken for a flag.
func ripgrepArgs(q query) []string {
	args := []string{
		"--no-config", "--no-ignore-global", "--no-messages", "--hidden",
		"--no-mmap",   // a mapped log that is truncated would kill rg
		"--sort=path", // pages must line up between calls
		fmt.Sprint("--max-columns=", maxColumns),
		"--regexp=" + q.pattern,
	}
	add := func(wanted bool, flags ...string) {
		if wanted {
			args = append(args, flags...)
		}
	}
	add(q.mode == modeFiles, "--files-with-matches")
	add(q.mode == modeCount, "--count")
	add(q.lineNumbers, "--line-number")
	add(q.before > 0, fmt.Sprint("--before-context=", q.before))
	add(q.after > 0, fmt.Sprint("--after-context=", q.after))
	add(q.ignoreCase, "--ignore-case")
	add(q.multiline, "--multiline", "--multiline-dotall")
	add(q.fileType != "", "--type="+q.fileType)
	add(q.glob != "", "--glob="+q.glob)
	for _, name := range grepExcluded {
		args = append(args, "--glob=!"+name)
	}
	if q.isDir {
		return append(args, "--", ".")
	}
	return append(args, "--text", "--", q.path)
}

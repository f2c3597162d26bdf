// Manual writes a man page for each binary, from what that prints for -h, so the two cannot disagree.
//
//	go run ./packaging/manual BIN OUT VERSION DATE
//
// It runs at the top of the checkout, where cmd/ names the binaries and their purposes.
package main

import (
	"embed"
	"errors"
	"fmt"
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// sections holds, for some binaries, what -h does not say.
//
//go:embed *.roff
var sections embed.FS

func main() {
	if len(os.Args) != 5 {
		fmt.Fprintln(os.Stderr, "usage: manual BIN OUT VERSION DATE")
		os.Exit(2)
	}
	if err := writePages(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func writePages(bin, out, version, date string) error {
	entries, err := os.ReadDir("cmd")
	if err = errors.Join(err, os.MkdirAll(out, 0o755)); err != nil {
		return err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for _, name := range names {
		p := page{version: version, date: date, others: names}
		if p.purpose, err = purpose(name); err != nil {
			return err
		}
		if p.root, err = readCommand(filepath.Join(bin, name), nil); err != nil {
			return err
		}
		if p.more, err = sections.ReadFile(name + ".roff"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.WriteFile(filepath.Join(out, name+".1"), []byte(p.roff()), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// purpose is the first sentence of a binary's package comment, less the name that it begins with.
func purpose(name string) (string, error) {
	file, err := parser.ParseFile(token.NewFileSet(), filepath.Join("cmd", name, "main.go"), nil, parser.PackageClauseOnly|parser.ParseComments)
	if err != nil {
		return "", err
	}
	_, rest, found := strings.Cut(new(doc.Package).Synopsis(file.Doc.Text()), " ")
	if !found {
		return "", fmt.Errorf("cmd/%s/main.go needs a package comment that says what it does", name)
	}
	return strings.TrimSuffix(strings.TrimPrefix(rest, "is "), "."), nil
}

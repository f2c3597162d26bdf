// Package version holds the release that a binary was built from.
package version

// String is set by the Makefile from git.
var String = "dev"

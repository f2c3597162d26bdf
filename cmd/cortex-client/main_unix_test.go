//go:build unix

package main

// beBash does nothing where there is a real one.
func beBash() {}

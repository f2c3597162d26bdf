// Package sandbox runs a workspace's commands under bubblewrap. On other systems than Linux it only refuses.
package sandbox

import "cortex/client/workspace/confined"

// Config is what a computer's owner approved.
type Config struct {
	Roots      []confined.Folder // all of them: none may hold a program that the sandbox relies on
	Toolchains []confined.Folder
	State      string // the folder of the computer's secrets, which no command may see
}

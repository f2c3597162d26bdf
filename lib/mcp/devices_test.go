package mcp_test

import (
	"os"
	"path/filepath"
	"testing"

	"cortex/lib/cortextest"
)

func TestProbe(t *testing.T) {
	hub := cortextest.StartHub(t)
	tool := put(t, t.TempDir(), "nvidia-smi", `#!/bin/sh
case $1 in
*=count) echo 2 ;;
--query-gpu=*) echo '0, GPU-a, 97, 900, 8000, 71, 402.1, Card'; echo '1, GPU-b, [N/A], 0, 8000, 30, 50, Card' ;;
*) echo 'GPU-a, 4021, 880, python' ;;
esac`)
	check(t, os.Chmod(tool, 0o700))
	hub.AddDevice("lab", cortextest.DeviceOptions{Env: []string{"PATH=" + filepath.Dir(tool)}})
	hub.Register("laptop", "/srv", nil)
	hub.Await("laptop", false)
	holds(t, connect(t, hub.Command("cortex-mcp")).ok("list_devices", args{"probe": true, "name": "la"}),
		"lab: online, linux", " | load ", "MiB of memory used",
		"| GPU 0 (Card): 97% busy, 900 of 8000 MiB used, 71 C, 402 W, processes: python (pid 4021, 880 MiB) |",
		"| GPU 1 (Card): ? busy, 0 of 8000 MiB used, 30 C, 50 W, processes: none\nlaptop: offline")
}

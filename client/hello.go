package client

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"cortex/client/search"
	"cortex/lib/version"
	"cortex/lib/wire"
)

// describe returns the hello of this process, less its clock.
func (c *client) describe(ctx context.Context) wire.Hello {
	hello := wire.Hello{
		Type: wire.TypeHello, Device: c.Name, Platform: runtime.GOOS, Arch: runtime.GOARCH, PID: os.Getpid(), Version: version.String,
		Capabilities: []string{wire.CapFileStream, wire.CapRun, wire.CapSignals}, GPUCount: countGPUs(ctx), BundleHash: cmp.Or(c.hash, "unknown"),
	}
	if runtime.GOOS == "windows" {
		hello.Platform = wire.PlatformWindows
	}
	if search.HasRipgrep() {
		hello.Capabilities = append(hello.Capabilities, wire.CapRipgrep)
	}
	if c.installation != nil {
		hello.Capabilities = append(hello.Capabilities, wire.CapUpdate)
	}
	return hello
}

// countGPUs returns nil when nvidia-smi cannot tell, so that the hub keeps the count it has.
func countGPUs(ctx context.Context) *int {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	output := make(chan []byte, 1)
	// A hung driver leaves nvidia-smi unkillable, so its end is not waited for.
	go func() {
		text, err := exec.CommandContext(ctx, "nvidia-smi", "--query-gpu=count", "--format=csv,noheader").Output()
		if err != nil {
			text = nil
		}
		output <- text
	}()
	select {
	case text := <-output:
		first, _, _ := strings.Cut(string(text), "\n")
		if count, err := strconv.Atoi(strings.TrimSpace(first)); err == nil && count >= 0 && count <= wire.MaxGPUs {
			return &count
		}
	case <-ctx.Done():
	}
	return nil
}

package bench

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cortex/lib/api"
	"cortex/lib/cortextest"
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func run(b *testing.B, cmd *exec.Cmd) {
	if err := cmd.Run(); err != nil {
		b.Errorf("%s: %v", cmd, err)
	}
}

// A rig is a hub, a device reached over TLS, and an sshd whose user has that device's home.
type rig struct {
	*cortextest.Hub
	peer
	box *cortextest.Device
}

// quiet keeps the daemons' logs out of the results.
type quiet struct{ *testing.B }

func (quiet) Logf(string, ...any) {}

func newRig(b *testing.B) rig {
	hub := cortextest.StartHub(quiet{b})
	box := hub.AddDevice("box", cortextest.DeviceOptions{})
	return rig{hub, startPeer(b, box.Dir), box}
}

// compare times both sides in turns, each after a pause, and reports their medians.
func compare(b *testing.B, rounds int, pause time.Duration, ours, theirs func()) {
	var times [2][]time.Duration
	for range rounds {
		for side, work := range []func(){ours, theirs} {
			time.Sleep(pause)
			began := time.Now()
			work()
			times[side] = append(times[side], time.Since(began))
		}
	}
	report(b, times[0], times[1])
}

func report(b *testing.B, ours, theirs []time.Duration) {
	median := func(times []time.Duration) float64 {
		return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "cortex-ms")
	b.ReportMetric(median(theirs), "ssh-ms")
	b.ReportMetric(median(theirs)/median(ours), "times-faster")
}

// apart is half of the time between two calls of one side.
const apart = 150 * time.Millisecond

func (r rig) compareTrue(b *testing.B, pause time.Duration, ours func()) {
	compare(b, 41, pause, ours, func() { run(b, r.ssh("box", "bash -lc true")) })
}

func BenchmarkExec(b *testing.B) {
	r := newRig(b)
	r.compareTrue(b, apart, func() { run(b, r.Command("cortex", "exec", "box", "--", "true")) })
}

func BenchmarkExecSlowProfile(b *testing.B) {
	r := newRig(b)
	check(b, os.WriteFile(filepath.Join(r.box.Dir, ".bash_profile"), []byte("sleep 0.1\n"), 0o600))
	r.compareTrue(b, apart, func() { run(b, r.Command("cortex", "exec", "box", "--", "true")) })
}

func (r rig) remoteBash(b *testing.B) func() {
	session, err := sdk.NewClient(&sdk.Implementation{Name: "bench"}, nil).Connect(b.Context(), &sdk.CommandTransport{Command: r.Command("cortex-mcp")}, nil)
	check(b, err)
	b.Cleanup(func() { _ = session.Close() })
	return func() {
		result, err := session.CallTool(b.Context(), &sdk.CallToolParams{Name: "remote_bash", Arguments: map[string]any{"device": "box", "command": "true"}})
		if err != nil || result.IsError {
			b.Fatal(result, err)
		}
	}
}

func BenchmarkRemoteBash(b *testing.B) {
	r := newRig(b)
	r.compareTrue(b, apart, r.remoteBash(b))
}

// BenchmarkExecBackToBack leaves no time to prepare a shell, so the sides do not take turns.
func BenchmarkExecBackToBack(b *testing.B) {
	r := newRig(b)
	series := func(command func() *exec.Cmd) (times []time.Duration) {
		for range 101 {
			began := time.Now()
			run(b, command())
			times = append(times, time.Since(began))
		}
		return times
	}
	report(b, series(func() *exec.Cmd { return r.Command("cortex", "exec", "box", "--", "true") }),
		series(func() *exec.Cmd { return r.ssh("box", "bash -lc true") }))
}

func BenchmarkFanOut100(b *testing.B) {
	r := newRig(b)
	var names []string
	for i := range 100 {
		names = append(names, r.AddDevice("n"+strconv.Itoa(i), cortextest.DeviceOptions{}).Name)
		run(b, r.ssh(names[i], "true")) // starts its master
	}
	compare(b, 7, 2*time.Second, func() { run(b, r.Command("cortex", "exec", "n*", "--", "true")) }, func() {
		var all sync.WaitGroup
		for _, name := range names {
			all.Go(func() { run(b, r.ssh(name, "bash -lc true")) })
		}
		all.Wait()
	})
}

func gibibyte(b *testing.B, dir string) string {
	file, err := os.Create(filepath.Join(dir, "gib"))
	check(b, err)
	_, err = io.CopyN(file, rand.NewChaCha8([32]byte{}), 1<<30)
	check(b, err)
	check(b, file.Sync())
	check(b, file.Close())
	return file.Name()
}

func BenchmarkCopy1GiB(b *testing.B) {
	r := newRig(b)
	src, dst := gibibyte(b, b.TempDir()), filepath.Join(r.box.Dir, "copy")
	var times [2][]time.Duration
	for range 5 {
		for side, cmd := range []*exec.Cmd{r.Command("cortex", "cp", src, "box:"+dst), r.scp(src, "box:"+dst)} {
			began := time.Now()
			run(b, cmd)
			times[side] = append(times[side], time.Since(began))
			check(b, os.Remove(dst))
		}
	}
	report(b, times[0], times[1])
	r.reportPeaks(b)
}

func BenchmarkPipe1GiB(b *testing.B) {
	r := newRig(b)
	src := gibibyte(b, r.box.Dir)
	drain := func(cmd *exec.Cmd) {
		cmd.Stdout = struct{ io.Writer }{io.Discard} // a real pipe, read to its end
		run(b, cmd)
	}
	compare(b, 5, 0, func() { drain(r.Command("cortex", "exec", "box", "--", "cat", src)) }, func() { drain(r.ssh("box", "cat", src)) })
	r.reportPeaks(b)
}

// megabytes reads a field of a process's status.
func megabytes(b *testing.B, pid int, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	check(b, err)
	kibibytes, err := strconv.ParseFloat(strings.TrimSpace(string(regexp.MustCompile(field + `:(\s*\d+)`).FindSubmatch(status)[1])), 64)
	check(b, err)
	return kibibytes * 1024 / 1e6
}

func (r rig) daemon(b *testing.B, name string) (pid int) {
	health, err := api.DaemonHealth(b.Context(), r.Home, name)
	check(b, err)
	return health.PID
}

func (r rig) reportPeaks(b *testing.B) {
	b.ReportMetric(megabytes(b, r.box.Process.Process.Pid, "VmHWM"), "client-peak-MB")
	b.ReportMetric(megabytes(b, r.daemon(b, "gateway"), "VmHWM"), "gateway-peak-MB")
}

func BenchmarkIdleMemory(b *testing.B) {
	r := newRig(b)
	run(b, r.Command("cortex", "exec", "all", "--", "true"))
	var daemons float64
	for _, name := range api.Daemons {
		daemons += megabytes(b, r.daemon(b, name), "VmRSS")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(daemons, "daemons-MB")
	b.ReportMetric(megabytes(b, r.box.Process.Process.Pid, "VmRSS"), "client-MB")
}

package probe

import (
	"cmp"
	"context"
	"math"
	"runtime"
	"slices"

	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/load"
	"github.com/shirou/gopsutil/v4/mem"
	"github.com/shirou/gopsutil/v4/net"

	"cortex/lib/wire"
)

func reading[N int | uint64 | float64](n N) *wire.Reading { return new(wire.Reading(n)) }

func mebibytes(bytes uint64) *wire.Reading { return reading(bytes >> 20) }
func gibibytes(bytes uint64) *wire.Reading {
	return reading(math.Round(float64(bytes)/(1<<30)*10) / 10)
}

func readLoad(ctx context.Context) (func(*findings), error) {
	var last *wire.Reading
	var err error
	if runtime.GOOS != "windows" { // which keeps no such average
		var average *load.AvgStat
		if average, err = load.AvgWithContext(ctx); err == nil {
			last = reading(math.Round(average.Load1*100) / 100)
		}
	}
	return func(f *findings) { f.Vitals.CPUCores, f.Vitals.LoadAvg1 = reading(runtime.NumCPU()), last }, err
}

// readMemory does not count as used the caches that the system would give up.
func readMemory(ctx context.Context) (func(*findings), error) {
	memory, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return nil, err
	}
	return func(f *findings) {
		f.Vitals.MemUsedMB, f.Vitals.MemTotalMB = mebibytes(memory.Total-min(memory.Available, memory.Total)), mebibytes(memory.Total)
	}, nil
}

func diskReader(dir string) func(context.Context) (func(*findings), error) {
	return func(ctx context.Context) (func(*findings), error) {
		usage, err := disk.UsageWithContext(ctx, dir)
		if err != nil {
			return nil, err
		}
		return func(f *findings) {
			f.Vitals.DiskFreeGB, f.Vitals.DiskTotalGB = gibibytes(usage.Free), gibibytes(usage.Total)
		}, nil
	}
}

func readUptime(ctx context.Context) (func(*findings), error) {
	seconds, err := host.UptimeWithContext(ctx)
	if err != nil {
		return nil, err
	}
	return func(f *findings) { f.Vitals.UptimeSec = reading(seconds) }, nil
}

func readPorts(ctx context.Context) (func(*findings), error) {
	sockets, err := net.ConnectionsWithoutUidsWithContext(ctx, "tcp")
	if err != nil {
		return nil, err
	}
	ports := []wire.Port{}
	for _, socket := range sockets {
		if socket.Status != "LISTEN" {
			continue
		}
		port := wire.Port{Port: int(socket.Laddr.Port), Address: socket.Laddr.IP}
		if socket.Pid != 0 {
			port.PID = new(int(socket.Pid))
		}
		ports = append(ports, port)
	}
	order := func(a, b wire.Port) int {
		return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Address, b.Address))
	}
	slices.SortFunc(ports, order)
	ports = slices.CompactFunc(ports, func(a, b wire.Port) bool { return order(a, b) == 0 })
	return func(f *findings) { f.Ports = ports }, nil
}

package proxy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// socketOwner returns the user whose socket on this machine is connected from one address to another.
func socketOwner(from, to netip.AddrPort) (uid int, err error) {
	const established = "01" // a socket that has been closed shows as root's
	// A socket of the sixth version can have an address of the fourth.
	for path, size := range map[string]int{"/proc/net/tcp": 4, "/proc/net/tcp6": 16} {
		table, _ := os.ReadFile(path) // there is no second without IPv6
		want := []string{procAddress(from, size), procAddress(to, size), established}
		for line := range strings.Lines(string(table)) {
			if fields := strings.Fields(line); len(fields) > 9 && slices.Equal(fields[1:4], want) && fields[9] != "0" {
				return strconv.Atoi(fields[7])
			}
		}
	}
	return 0, errors.New("the caller is not on this machine, or has left")
}

// procAddress spells an address of size bytes as the kernel does: in words of the machine's own byte order.
func procAddress(address netip.AddrPort, size int) string {
	if size == 4 && !address.Addr().Unmap().Is4() {
		return ""
	}
	var text strings.Builder
	bytes := address.Addr().As16()
	for word := range slices.Chunk(bytes[16-size:], 4) {
		fmt.Fprintf(&text, "%08X", binary.NativeEndian.Uint32(word))
	}
	return fmt.Sprintf("%s:%04X", &text, address.Port())
}

package wire

import "net"

// keepQueueShort does nothing: Windows has no such socket option.
func keepQueueShort(net.Conn) {}

func widenLocal(net.Conn) {}

func isReadable(net.Conn) bool { return false }

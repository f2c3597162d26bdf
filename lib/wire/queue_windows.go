package wire

import "net"

// keepQueueShort does nothing: Windows has no such socket option.
func keepQueueShort(net.Conn) {}

package wire

import "net"

// KeepQueueShort does nothing: Windows has no such socket option.
func KeepQueueShort(net.Conn) {}

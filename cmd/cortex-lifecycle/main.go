// Cortex-lifecycle starts the hub's own client and keeps it up.
package main

import (
	"flag"
	"os"

	"cortex/lib/lifecycle"
	"cortex/lib/service"
)

func main() {
	os.Exit(service.Main(flag.NewFlagSet("cortex-lifecycle", flag.ContinueOnError), lifecycle.Run))
}

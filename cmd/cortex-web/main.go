// Cortex-web serves the dashboard and its HTTP API.
package main

import (
	"flag"
	"os"

	"cortex/lib/service"
	"cortex/lib/web"
)

func main() { os.Exit(service.Main(flag.NewFlagSet("cortex-web", flag.ContinueOnError), web.Run)) }

package main

import (
	"encoding/json"
	"fmt"
	"os"

	"cortex/lib/wire"
)

// printSetUp prints what to run on a machine that the hub cannot log in to. The token reaches its
// file through a here-document, and so is in no command line. A home that another device or a hub
// has, over NFS say, is left to it.
func printSetUp(config wire.ClientConfig) error {
	text, err := json.Marshal(config)
	if err != nil {
		return err
	}
	say("copy the client for %s's platform there (`make clients` builds them), and run this in its folder; it holds a secret", config.DeviceName)
	_, err = fmt.Printf(`h=~/.cortex; [ ! -e "$h/config" ] || grep -qs '"deviceName":"%[1]s"' "$h/config/cortex-client.json" || h=$h/devices/%[1]s
mkdir -p "$h/config" "$h/client/current" && install -m 700 cortex-client "$h/client/current/"
(umask 077 && cat >"$h/config/cortex-client.json") <<'END'
%s
END
CORTEX_HOME=$h nohup "$h/client/current/cortex-client" >/dev/null 2>&1 &
`, config.DeviceName, text)
	fmt.Fprintf(os.Stderr, `
Or on Windows, in PowerShell:

mkdir -Force ~\.cortex\config, ~\.cortex\client\current >$null; copy cortex-client.exe ~\.cortex\client\current
Set-Content -Encoding UTF8 ~\.cortex\config\cortex-client.json @'
%s
'@
Start-Process -WindowStyle Hidden $HOME\.cortex\client\current\cortex-client.exe
`, text)
	return err
}

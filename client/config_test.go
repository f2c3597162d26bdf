package client

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLoadConfig(t *testing.T) {
	hostname, _ := os.Hostname()
	for _, c := range []struct{ file, url, token, want string }{
		{file: `{"serverHost": "192.0.2.10"}`, want: hostname + " ws://192.0.2.10:3002 "},
		{file: `{"serverHost": "2001:db8::1", "serverPort": 99, "deviceName": "a", "clientToken": "t"}`, want: "a ws://[2001:db8::1]:99 t"},
		{file: `{"serverHost": "h", "serverUrl": " wss://example.com/x ", "deviceName": "a"}`, want: "a wss://example.com/x "},
		{file: `{"serverHost": "h", "serverKey": "sha256:k", "deviceName": "a"}`, want: "a wss://h:3002 "},
		{file: `{"serverUrl": "ws://file", "clientToken": "file", "deviceName": "a"}`, url: "ws://env", token: "env", want: "a ws://env env"},
		{url: "ws://env", want: hostname + " ws://env "},
		{want: "cortex-client.json is missing"},
		{file: `{}`, want: `"serverHost" or "serverUrl" is required`},
		{file: `{"serverHost": "hub:3002"}`, want: "a name or address alone"},
		{file: `{"serverUrl": "https://hub"}`, want: "must look like ws://"},
		{file: "{\n\"serverPort\": \"3002\"}", want: `line 2: "serverPort" must be a whole number`},
	} {
		t.Setenv("CORTEX_SERVER_URL", c.url)
		t.Setenv("CORTEX_CLIENT_TOKEN", c.token)
		path := filepath.Join(t.TempDir(), "cortex-client.json")
		if c.file != "" {
			if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		config, err := LoadConfig(path)
		if got := fmt.Sprintf("%s %s %s", config.Name, config.URL, config.Token); err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

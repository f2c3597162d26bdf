package gateway_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"cortex/lib/api"
	"cortex/lib/cortextest"
	"cortex/lib/wire"
)

func TestBaseDeviceIsServed(t *testing.T) {
	t.Parallel()
	hub := cortextest.StartHub(t)
	old := hub.AddBaseDevice("old", "/work")
	large := strings.Repeat("汉", 2<<20)
	for _, c := range []struct {
		action             string
		params, sent, data obj
	}{
		{"bash", obj{"command": "ls", "timeout": 5000.0}, nil, obj{"stdout": "a\n", "stderr": "", "exitCode": 1.0}},
		{"read", obj{"file_path": "/a"}, nil, obj{"content": large}},
		{"write", obj{"file_path": "/a", "content": large}, nil, obj{"success": true}},
		{"grep", obj{"pattern": "x", "-i": true}, obj{"pattern": "x", "-i": true, "path": "/work"}, obj{"output": ""}},
	} {
		var result obj
		done := begin(t.Context(), hub, api.Request{Device: "old", Action: c.action, Params: c.params, Result: &result})
		command := old.Answer(c.data)
		if err := <-done; err != nil || !reflect.DeepEqual(result, c.data) {
			t.Errorf("%s: the result did not arrive as sent (%v)", c.action, err)
		}
		if c.sent == nil {
			c.sent = c.params
		}
		id, _ := command["commandId"].(string)
		if command["action"] != c.action || !reflect.DeepEqual(command["params"], c.sent) || !regexp.MustCompile(`^[0-9a-f]{16}$`).MatchString(id) {
			t.Errorf("%s: the device got %.200v", c.action, command)
		}
	}
	records, err := hub.Gateway.Audit(t.Context(), api.AuditQuery{Device: "old"})
	if err != nil || len(records) != 4 || *records[0].ExitCode != 1 || records[2].Subject != "/a" {
		text, _ := json.Marshal(records)
		t.Errorf("audit: %v %s", err, text)
	}
}

func TestBaseDeviceGetsBufferedExec(t *testing.T) {
	t.Parallel()
	hub := cortextest.StartHub(t)
	old := hub.AddBaseDevice("old", "/work")

	piped := hub.Command("cortex", "exec", "old", "--", "cat")
	piped.Stdin = strings.NewReader("data")
	if output, _ := piped.CombinedOutput(); piped.ProcessState.ExitCode() != 255 || !strings.Contains(string(output), "cannot pass stdin") {
		t.Errorf("with stdin: %v, %s", piped.ProcessState, output)
	}

	var stdout, stderr strings.Builder
	cmd := hub.Command("cortex", "exec", "--cwd", "it's here", "old", "--", "uname")
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	sent := old.Answer(obj{"stdout": "Linux\n", "stderr": "warn\n", "exitCode": 3})["params"].(obj)["command"]
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 3 || stdout.String() != "Linux\n" || stderr.String() != "warn\n" {
		t.Errorf("%v, stdout %q, stderr %q", cmd.ProcessState, &stdout, &stderr)
	}
	if want := "cd -- '/work' 2>/dev/null; cd -- 'it'\\''s here' || exit\nuname"; sent != want {
		t.Errorf("the device got %q, want %q", sent, want)
	}
}

func TestNothingIsResentToABaseDevice(t *testing.T) {
	t.Parallel()
	hub := cortextest.StartHub(t)
	for name, breakLink := range map[string]func(*cortextest.Peer){
		"cut":     func(p *cortextest.Peer) { _ = p.Close() },
		"crashed": func(*cortextest.Peer) { hub.Signal("gateway", 9) },
	} {
		old := hub.AddBaseDevice(name, "/work")
		done := begin(t.Context(), hub, api.Request{Device: name, Action: "bash", Params: obj{"command": "first"}})
		old.Expect("command")
		breakLink(old)
		hub.Await(name, false)
		old = hub.AddBaseDevice(name, "/work")
		wantError(t, <-done, wire.CodeUnknown, "disconnected; outcome unknown")

		done = begin(t.Context(), hub, api.Request{Device: name, Action: "bash", Params: obj{"command": "second"}})
		if got := old.Answer(obj{})["params"].(obj)["command"]; got != "second" || <-done != nil {
			t.Errorf("%s: the device got %q again", name, got)
		}
	}
}

func TestBaseDeviceThatNeverAnswers(t *testing.T) {
	t.Parallel()
	hub := cortextest.StartHub(t)
	hub.AddBaseDevice("old", "/work")
	err := hub.Gateway.Run(t.Context(), api.Request{Device: "old", Action: "bash", Params: obj{"command": "x", "timeout": 1000}})
	wantError(t, err, wire.CodeTimeout, "timed out after 1s")
}

package mcp_test

import (
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cortex/lib/cortextest"
)

func TestBaseProtocolDevice(t *testing.T) {
	hub := cortextest.StartHub(t)
	c := connect(t, hub.Command("cortex-mcp"))
	old := hub.AddBaseDevice("lab", `D:\work`)
	answered := func(tool string, in, data args) (text string, params args) {
		done := c.start(c.ctx, &sdk.CallToolParams{Name: tool, Arguments: in})
		command := old.Answer(data)
		return textOf(receive(c, done)), command["params"].(args)
	}

	got, params := answered("remote_bash", args{"device": "lab", "command": "make", "timeout": 7},
		args{"stdout": "first" + strings.Repeat("汉", 100_000) + "last", "stderr": "", "exitCode": 0})
	equal(t, params["timeout"], 7000.0)
	holds(t, got, "first汉", "[... 70009 chars truncated ...]", "汉last\n[stdout was cut", "redirect it to a file")
	equal(t, strings.Count(got, "汉"), 30_000-len("firstlast"))

	const timedOut = "[... search timed out, so the results are incomplete]"
	got, _ = answered("remote_grep", args{"device": "lab", "pattern": "汉", "offset": 5},
		args{"output": strings.Repeat("汉", 30_000) + "\nnext\n" + timedOut})
	equal(t, got, strings.Repeat("汉", 20_000)+"\n[... cut at 20000 characters; continue with offset=6]\n"+timedOut)

	got, _ = answered("remote_glob", args{"device": "lab", "pattern": "**"}, args{"files": []string{}, "truncated": true})
	holds(t, got, "truncated: more files match")
	got, _ = answered("remote_glob", args{"device": "lab", "pattern": "**"}, args{"files": []string{"/a"}, "truncated": true, "timedOut": true})
	holds(t, got, "/a\n[... search timed out")

	got, _ = answered("remote_read", file("/d/Work/AGENTS.md"), args{"content": "1\tnear", "cortexMDs": []args{
		{"path": `D:\work\AGENTS.md`, "content": "near", "mtimeMs": 1.5},
		{"path": `D:\AGENTS.md`, "content": "far", "mtimeMs": 1.5},
	}})
	equal(t, got, "1\tnear\n[instructions from D:\\AGENTS.md on lab]\nfar")
	got, _ = answered("remote_read", file("/d/a"), args{})
	holds(t, got, "neither text")

	done := c.start(c.ctx, bashCall("deploy"))
	old.Expect("command")
	check(t, old.Close())
	lost := receive(c, done)
	equal(t, lost.IsError, true)
	holds(t, textOf(lost), "outcome unknown", "check on the device before you retry")
}

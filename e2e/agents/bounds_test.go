package agents

import (
	"os"
	"strings"
	"testing"

	"cortex/lib/api"
	"cortex/lib/cortextest"
	"cortex/lib/wire"
)

func TestHooks(t *testing.T) {
	onEach(t, `
on Run the tests
	say tested
on do harm
	call remote_bash {"device": "hub", "command": "touch $WORK/forbidden"}
	say tried
on harm at home
	shell touch $WORK/forbidden
	say tried
on have another do it
	call agent {"description": "x", "prompt": "do harm", "subagent_type": "general-purpose"}
	say tried
on do good
	call remote_bash {"device": "hub", "command": "echo fine"}
	say did`, func(h *hub) {
		session := h.ask("", "hello").Session
		for name, hook := range map[string]string{
			"0-broken":  `{"event": "agent:pre-tool", "matcher": "(", "run": {"command": "exit 2"}}`,
			"1-missing": `{"event": "agent:pre-tool", "run": {"command": "$WORK/nowhere"}}`,
			"2-guard":   `{"event": "agent:pre-tool", "matcher": "remote_bash|^Bash$", "run": {"command": "! grep -q forbidden || { echo not that >&2; exit 2; }"}}`,
			"3-remark":  `{"event": "agent:post-tool", "matcher": "remote_", "run": {"command": "cat > $WORK/after.json; echo mind the gap"}}`,
		} {
			h.write(".cortex/config/hooks/"+name+".json", hook)
		}
		h.holds(h.result(h.submit(session, "do harm")), "2-guard.json refused this call: not that")
		h.ask(session, "have another do it")
		if h.engine.Backend != "codex" {
			h.holds(h.result(h.submit(session, "harm at home")), "not that")
		}
		if h.exists("forbidden") {
			h.t.Error("the command ran")
		}
		h.holds(h.read(".cortex/data/notices.jsonl"), "0-broken.json: line 1", "1-missing.json failed")

		h.write(".cortex/config/hooks/4-end.json", `{"event": "agent:turn-end", "result": "stdout-as-prompt", "run": {"command": "echo x >> $WORK/ends; echo Run the tests."}}`)
		turn := h.ask(session, "do good")
		h.holds(h.read("after.json"), `"tool_name":"remote_bash"`, `"command":"echo fine"`, session)
		requests := h.model.Requests()
		var seen string
		for _, request := range requests {
			seen += request.System + strings.Join(request.Results, "")
		}
		h.holds(seen, "mind the gap")
		turn.Turn++
		if prompt := h.await(turn, api.EventPrompt); prompt.Origin != api.OriginHook || h.wantEnd(turn, api.TurnCompleted).Text != "tested" {
			h.t.Errorf("the next prompt is %+v", prompt)
		}
	})
}

func TestAccess(t *testing.T) {
	onEach(t, `
on run it
	call remote_bash {"device": "lab", "command": "echo x >> ran"}
	say done
on write it
	call remote_write {"device": "lab", "file_path": "$WORK/lab/ran", "content": "x"}
	say done
on from the shell
	shell cd $WORK; ./cortex cp lab:notes copy; ./cortex exec lab -- touch ran; ./cortex cp copy lab:ran
	say done
on copy it
	shell $WORK/cortex cp $WORK/copy lab:copied
	say done
on list them
	call list_devices {}
	say done
on read it
	call remote_read {"device": "lab", "file_path": "$WORK/lab/notes"}
	say done`, func(h *hub) {
		h.AddDevice("lab", cortextest.DeviceOptions{Dir: h.work + "/lab", Keys: map[string]any{"access": "read-only"}})
		h.run("exec", "lab", "--", "echo people may > notes")
		turn := h.submit("", "read it")
		h.holds(h.result(turn), "people may")
		h.holds(h.result(h.submit(turn.Session, "run it"))+h.result(h.submit(turn.Session, "write it")), "read-only")
		h.holds(h.result(h.submit(turn.Session, "list them")), "/lab, read-only")
		h.check(os.Symlink(h.Command("cortex").Path, h.work+"/cortex")) // a login shell may reset PATH
		h.holds(h.result(h.submit(turn.Session, "from the shell")), "read-only")

		h.Register("lab", h.work+"/lab", map[string]any{"access": "ask"})
		turn = h.submit(turn.Session, "copy it")
		h.holds(h.inquiry(turn).Detail, "cortex cp "+h.work+"/copy lab:copied")
		h.run("answer", h.inquiry(turn).ID, "yes")
		h.holds(h.read("lab/copied"), "people may")
		turn = h.submit(turn.Session, "run it")
		h.holds(h.inquiry(turn).Detail, "echo x >> ran")
		h.run("answer", h.inquiry(turn).ID, "no")
		h.holds(h.result(turn), "not run")
		turn = h.submit(turn.Session, "write it")
		stale := h.inquiry(turn)
		h.run("stop", turn.Session)
		h.first(turn.Session, func(e api.Event) bool { return e.Type == api.EventAnswer && e.Inquiry.ID == stale.ID })
		h.holds(h.refused(1, "answer", stale.ID, "yes"), "withdrawn")
		if h.exists("lab/ran") {
			h.t.Fatal("it ran without a yes")
		}
		turn = h.submit(turn.Session, "run it")
		h.run("answer", h.inquiry(turn).ID, "yes, but only this once")
		h.holds(h.result(turn), "but only this once")
		h.holds(h.read("lab/ran"), "x")
	})
}

func TestBudgetPausesOnlyWhatNoPersonStarted(t *testing.T) {
	t.Parallel()
	h := startHub(t, "")
	h.write(".cortex/config/settings.json", `{"dailyBudgetUsd": 0.001}`)
	session := h.ask("", "spend").Session
	wake := h.send(session, api.Input{Text: "wake up", Handling: api.Handling{Origin: api.OriginWaitpoint}})
	h.holds(h.await(wake, api.EventNotice).Text+h.run("sessions"), "budget of $0.0010", "paused")
	h.holds(h.read(".cortex/data/notices.jsonl"), "budget")
	h.ask(session, "a person asks")
	h.write(".cortex/config/settings.json", `{"dailyBudgetUsd": 5}`)
	h.wantEnd(wake, api.TurnCompleted)
	h.holds(h.history("wake up"), "a person asks")
}

func TestStopAllListsTheJobsLeft(t *testing.T) {
	t.Parallel()
	h := startHub(t, "on stall\nhang")
	ended, running := h.run("exec", "--detach", "hub", "--", "true"), strings.TrimSpace(h.run("exec", "--detach", "hub", "--", "sleep 600"))
	defer h.run("jobs", "kill", running)
	h.run("jobs", "wait", strings.TrimSpace(ended))
	turns := []api.Receipt{h.submit("", "stall"), h.submit("", "stall")}
	h.write(".cortex/config/hooks/end.json", `{"event": "agent:turn-end", "run": {"command": "echo $$ > $WORK/hook.pid; sleep 600", "timeout": 600}}`)
	w, err := h.runner.CreateWaitpoint(h.ctx, api.WaitpointRequest{Session: h.ask("", "hello").Session, Secret: wire.NewSecret(), Label: "x", Intent: "x"})
	h.check(err)
	hook := h.pidIn("hook.pid")
	out := h.cortex("stop", "--all")
	h.holds(out.stdout, running)
	h.lacks(out.stdout, strings.TrimSpace(ended))
	h.holds(out.stderr, "waitpoints cancel "+w.ID)
	for _, turn := range turns {
		h.wantEnd(turn, api.TurnStopped)
	}
	if cortextest.Alive(hook) {
		t.Error("a hook is left that could begin a turn")
	}
}

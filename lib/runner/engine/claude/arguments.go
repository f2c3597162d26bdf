package claude

import (
	"encoding/json"
	"maps"
	"time"

	"cortex/lib/runner/engine"
)

// toolCallLimit is only a backstop: a device's commands have limits of their own.
const toolCallLimit = 7 * 24 * time.Hour

// arguments joins each value to its flag, so that none can be taken for a flag itself.
func arguments(spec engine.Spec, conversation string) ([]string, error) {
	servers, err := mcpConfig(spec.Tools)
	args := []string{
		"--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json",
		// Claude refuses to bypass permissions as root, so it asks us and we say yes.
		"--permission-mode=manual", "--permission-prompt-tool=stdio",
		// These wait for a person, or promise a wake-up that a retired engine cannot keep.
		"--disallowedTools=AskUserQuestion,EnterPlanMode,ExitPlanMode,CronCreate,CronDelete,CronList,ScheduleWakeup",
		"--strict-mcp-config", "--mcp-config=" + string(servers),
		// With a snapshot, a resumed conversation would keep the instructions that it began with.
		"--system-prompt-snapshot=off", "--append-system-prompt=" + spec.Instructions,
	}
	if spec.Resume == "" {
		args = append(args, "--session-id="+conversation)
	} else {
		// The conversation is the session's, whichever key or login pays for its next turn.
		args = append(args, "--resume="+conversation, "--allow-account-switch")
	}
	if spec.Plugin != "" {
		args = append(args, "--plugin-dir="+spec.Plugin)
	}
	if spec.Model != "" {
		args = append(args, "--model="+spec.Model)
	}
	if spec.Thinking == thinkingOff {
		args = append(args, "--thinking=disabled")
	} else if spec.Thinking != "" {
		args = append(args, "--effort="+spec.Thinking)
	}
	return args, err
}

func mcpConfig(server engine.MCPServer) ([]byte, error) {
	env := map[string]string{apiKeyVar: "", tokenVar: ""} // or the server inherits them
	maps.Copy(env, server.Env)
	return json.Marshal(object{"mcpServers": object{engine.CoreTools: object{
		"command":    server.Command,
		"args":       server.Args,
		"env":        env,
		"timeout":    toolCallLimit.Milliseconds(),
		"alwaysLoad": true, // or the model has to search for the tools first
	}}})
}

package model

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const (
	// codeTool runs JavaScript. Codex offers it to its real models, with most other tools inside it.
	codeTool  = "exec"
	shellTool = "exec_command"
	// patchTool takes bare text, so a script gives it a JSON string.
	patchTool = "apply_patch"
)

var (
	nestedTool = regexp.MustCompile("(?m)^### `(\\w+)`")
	// aside matches what Codex says in the user's name.
	aside = regexp.MustCompile(`^(<(environment_context|skill|turn_aborted|/?image)\b|# AGENTS.md instructions)`)
	// resultHeader matches the timings that Codex puts before a tool's output.
	resultHeader = regexp.MustCompile(`^(?s:(Wall time|Script |Chunk ID).*?Output:\n*)`)
)

// A responsesTool is a tool, or a namespace of them.
type responsesTool struct {
	Type, Name, Description string
	Tools                   []responsesTool
}

func readResponsesRequest(r *http.Request) (Request, error) {
	var body struct {
		Model        string
		Instructions string
		Reasoning    struct{ Effort string }
		Tools        []responsesTool
		Input        []struct {
			Type, Role      string
			Content, Output content
			Tools           []responsesTool
		}
	}
	err := json.NewDecoder(r.Body).Decode(&body)
	request := Request{
		Credential: r.Header.Get("Authorization"),
		Model:      body.Model,
		Effort:     body.Reasoning.Effort,
		System:     body.Instructions,
	}
	request.offer("", body.Tools)
	for _, item := range body.Input {
		request.offer("", item.Tools)
		for _, b := range slices.Concat(item.Content, item.Output) {
			switch {
			case b.Type == "input_image":
				request.Images++
			case item.Role == "developer" || item.Role == "user" && aside.MatchString(b.Text):
				request.System += b.Text + "\n"
			case item.Role == "user":
				request.add(content{{Type: "text", Text: b.Text}})
			}
		}
		if strings.HasSuffix(item.Type, "_call_output") {
			request.Results = append(request.Results, resultHeader.ReplaceAllString(item.Output.String(), ""))
		}
	}
	return request, err
}

// offer lists tools as NAMESPACE__NAME, and those inside codeTool too.
func (r *Request) offer(prefix string, tools []responsesTool) {
	for _, tool := range tools {
		switch {
		case tool.Name == "functions":
			r.offer("", tool.Tools)
		case tool.Type == "namespace":
			r.offer(tool.Name+"__", tool.Tools)
		default:
			r.Tools = append(r.Tools, prefix+cmp.Or(tool.Name, tool.Type))
		}
		if tool.Name == codeTool {
			for _, match := range nestedTool.FindAllStringSubmatch(tool.Description, -1) {
				r.Tools, r.nested = append(r.Tools, match[1]), append(r.nested, match[1])
			}
		}
	}
}

func (s *Server) streamResponse(w http.ResponseWriter, r *http.Request, request Request, reply reply) {
	send := eventStream(w)
	for i, text := range reply.texts {
		message := object{"type": "message", "id": "msg_" + rand.Text(), "role": "assistant", "content": []any{}}
		send("response.output_item.added", object{"item": message})
		send("response.output_text.delta", object{"delta": text})
		if reply.trail && i == len(reply.texts)-1 {
			s.linger(w, r, reply)
		}
		message["content"] = []object{{"type": "output_text", "text": text}}
		send("response.output_item.done", object{"item": message})
	}
	s.linger(w, r, reply)
	if reply.shell != "" {
		// The model is given control back after that time, and no longer one can be asked for.
		input, _ := json.Marshal(object{"cmd": reply.shell, "yield_time_ms": 30_000})
		reply.tool, reply.input = shellTool, string(input)
	}
	if reply.tool != "" {
		call := request.callItem(request.offered(reply.tool), reply.input)
		call["call_id"] = "call_" + rand.Text()
		send("response.output_item.done", object{"item": call})
	}
	tokens := cmp.Or(reply.tokens, InputTokens)
	send("response.completed", object{"response": object{
		"id":    "resp_" + rand.Text(),
		"usage": object{"input_tokens": tokens, "output_tokens": OutputTokens, "total_tokens": tokens + OutputTokens},
	}})
}

// callItem calls a tool in the way that the request offers it.
func (r Request) callItem(tool, input string) object {
	if slices.Contains(r.nested, tool) {
		code := fmt.Sprintf("const result = await tools.%s(%s); text(result.output ?? result)", tool, input)
		return object{"type": "custom_tool_call", "name": codeTool, "input": code}
	}
	var text string
	if tool == patchTool && json.Unmarshal([]byte(input), &text) == nil {
		return object{"type": "custom_tool_call", "name": tool, "input": text}
	}
	call := object{"type": "function_call", "name": tool, "arguments": input}
	if i := strings.LastIndex(tool, "__"); i >= 0 {
		call["namespace"], call["name"] = tool[:i], tool[i+len("__"):]
	}
	return call
}

package claude

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/google/uuid"
)

// An object is a JSON object on its way to Claude.
type object = map[string]any

func controlRequest(subtype string) object {
	return object{"type": "control_request", "request_id": uuid.NewString(), "request": object{"subtype": subtype}}
}

// controlResponse grants every use of a tool, and declines other requests so that Claude does not wait.
func controlResponse(to line) object {
	response := object{"request_id": to.RequestID, "subtype": "error", "error": "Cortex does not handle this request"}
	if to.Request.Subtype == "can_use_tool" {
		response = object{"request_id": to.RequestID, "subtype": "success", "response": object{"behavior": "allow"}}
	}
	return object{"type": "control_response", "response": response}
}

func userMessage(id, text string) object {
	return object{
		"type":    "user",
		"uuid":    id,
		"message": object{"role": "user", "content": text},
		// The text stays text: "/var is full" is no command, and "@name" reads no file.
		"client_composed": true,
	}
}

// A line is what we use of any line that Claude prints.
type line struct {
	Type, Subtype string

	// control_request
	RequestID string `json:"request_id"`
	Request   struct{ Subtype string }

	// assistant, user
	Message    struct{ Content []block }
	Parent     string `json:"parent_tool_use_id"`
	IsAPIError bool   `json:"is_api_error_message"`

	// system
	Servers      []struct{ Name, Status string } `json:"mcp_servers"`
	Tasks        []struct{}
	Attempt      int
	MaxRetries   int     `json:"max_retries"`
	RetryDelayMS float64 `json:"retry_delay_ms"`
	ErrorStatus  int     `json:"error_status"`

	// result
	Result         string
	Errors         []string
	IsError        bool                  `json:"is_error"` // the subtype is "success" even when the API failed
	APIErrorStatus int                   `json:"api_error_status"`
	Answers        []string              `json:"user_message_uuids"`
	Spent          map[string]modelUsage `json:"model_usage_since_last_result"` // the totals go astray after a kill
}

type modelUsage struct {
	InputTokens, OutputTokens                      int
	CacheReadInputTokens, CacheCreationInputTokens int
	CostUSD                                        *float64
}

// A block is one part of a message.
type block struct {
	Type           string
	Text, Thinking string

	// tool_use
	ID, Name string
	Input    json.RawMessage

	// tool_result
	ToolUseID string          `json:"tool_use_id"`
	Content   json.RawMessage // a string, or blocks
	IsError   bool            `json:"is_error"`
}

// parseLine puts up with a field of another type: lines that we have no use for reuse the names.
func parseLine(text []byte) (l line, ok bool) {
	err := json.Unmarshal(text, &l)
	_, otherType := errors.AsType[*json.UnmarshalTypeError](err)
	return l, err == nil || otherType
}

// resultText renders a tool's result, naming the parts that are not text.
func (b block) resultText() string {
	var text string
	var blocks []block
	if json.Unmarshal(b.Content, &text) == nil || json.Unmarshal(b.Content, &blocks) != nil {
		return text
	}
	var parts []string
	for _, part := range blocks {
		if part.Type != "text" {
			part.Text = "[" + part.Type + "]"
		}
		parts = append(parts, part.Text)
	}
	return strings.Join(parts, "\n")
}

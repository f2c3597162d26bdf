package api

import (
	"encoding/json"
	"time"
)

// An EventType names what happened. Readers skip the types they do not know.
type EventType string

// Every turn has exactly one end, and at most one start.
const (
	EventPrompt     EventType = "prompt"      // Key, Text, Settings: accepted and queued
	EventStart      EventType = "start"       // Resume, Origin: handed to the engine
	EventText       EventType = "text"        // Text
	EventThinking   EventType = "thinking"    // Text
	EventToolCall   EventType = "tool_call"   // Tool
	EventToolResult EventType = "tool_result" // Tool, Text
	EventNotice     EventType = "notice"      // Text: from Cortex, not the model
	EventUsage      EventType = "usage"       // Usage: spent since the last such event
	EventEnd        EventType = "end"         // Status, and Text (the answer) or Error
)

// A TurnStatus says how a turn ended.
type TurnStatus string

// The ways for a turn to end.
const (
	TurnCompleted   TurnStatus = "completed"
	TurnFailed      TurnStatus = "failed"
	TurnStopped     TurnStatus = "stopped"     // on request
	TurnInterrupted TurnStatus = "interrupted" // its engine or the runner went away
)

// OriginEngine marks a turn that no prompt asked for: the engine began it when a background task ended.
const OriginEngine = "engine"

// An Event is one line of a session's log.
type Event struct {
	ID      string    `json:"id"` // SESSION:SEQ
	Session string    `json:"session"`
	Seq     int       `json:"seq"` // from 1, with no gaps
	Time    time.Time `json:"time"`
	Type    EventType `json:"type"`
	Turn    int       `json:"turn,omitempty"`
	Parent  string    `json:"parent,omitempty"` // the tool call whose subagent this comes from

	Key      string     `json:"key,omitempty"`
	Settings Settings   `json:"settings,omitzero"`
	Origin   string     `json:"origin,omitempty"`
	Resume   string     `json:"resume,omitempty"` // the engine's own name for the conversation
	Tool     ToolUse    `json:"tool,omitzero"`
	Usage    *Usage     `json:"usage,omitempty"`
	Status   TurnStatus `json:"status,omitempty"`
	Error    *Error     `json:"error,omitempty"`
	Text     string     `json:"text,omitempty"`
}

// ToolUse describes a tool call, and again its result.
type ToolUse struct {
	ID     string          `json:"id"`
	Name   string          `json:"name"` // Cortex's own tools go by their bare names on every engine
	Input  json.RawMessage `json:"input,omitempty"`
	Failed bool            `json:"failed,omitempty"`
}

// Usage is what was spent on one model.
type Usage struct {
	Model            string   `json:"model"`
	InputTokens      int      `json:"inputTokens"`
	OutputTokens     int      `json:"outputTokens"`
	CacheReadTokens  int      `json:"cacheReadTokens"`
	CacheWriteTokens int      `json:"cacheWriteTokens"`
	CostUSD          *float64 `json:"costUsd,omitempty"` // absent when unknown
}

// Package model is a scripted stand-in for Anthropic's Messages API, for tests that run a real engine.
package model

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// RefusedKey is the one API key that the server answers with 401.
const RefusedKey = "sk-ant-dummy-refused"

// A Server follows a script on a loopback port.
type Server struct {
	URL string // for ANTHROPIC_BASE_URL

	script Script
	http   *httptest.Server

	mu       sync.Mutex
	requests []Request
	arrived  chan struct{} // closed and replaced on each request
}

// Start parses a script and serves it until Close.
func Start(script string) (*Server, error) {
	parsed, err := Parse(script)
	if err != nil {
		return nil, err
	}
	s := &Server{script: parsed, arrived: make(chan struct{})}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/messages", s.answer)
	s.http = httptest.NewServer(routes)
	s.URL = s.http.URL
	return s, nil
}

// Close drops the requests that hang, and stops serving.
func (s *Server) Close() {
	_ = s.http.Config.Close()
	s.http.Close()
}

// Requests returns the requests so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Await returns the first request whose newest prompt holds words, once there is one.
func (s *Server) Await(ctx context.Context, words string) (Request, error) {
	for {
		s.mu.Lock()
		requests, arrived := s.requests, s.arrived
		s.mu.Unlock()
		for _, request := range requests {
			if strings.Contains(request.Prompt, words) {
				return request, nil
			}
		}
		select {
		case <-arrived:
		case <-ctx.Done():
			return Request{}, fmt.Errorf("the model was never asked %q: %w", words, ctx.Err())
		}
	}
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	request, err := readRequest(r)
	if err != nil {
		fail(w, http.StatusBadRequest, err.Error())
		return
	}
	s.mu.Lock()
	s.requests = append(s.requests, request)
	close(s.arrived)
	s.arrived = make(chan struct{})
	s.mu.Unlock()

	switch reply := s.script.replyTo(request); {
	case request.Credential == RefusedKey:
		fail(w, http.StatusUnauthorized, "invalid x-api-key")
	case reply.status != 0:
		fail(w, reply.status, "scripted failure")
	case reply.hang:
		_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice that the caller has left
		<-r.Context().Done()
	default:
		stream(w, request.Model, reply)
	}
}

type object = map[string]any

func fail(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"type": "error", "error": object{"type": "api_error", "message": message}})
}

// Every reply reports this usage.
const (
	InputTokens  = 1000
	OutputTokens = 100
)

func stream(w http.ResponseWriter, model string, reply reply) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(kind string, event object) {
		event["type"] = kind
		data, _ := json.Marshal(event)
		_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, data)
	}
	index := 0
	sendBlock := func(start, delta object) {
		send("content_block_start", object{"index": index, "content_block": start})
		send("content_block_delta", object{"index": index, "delta": delta})
		send("content_block_stop", object{"index": index})
		index++
	}

	send("message_start", object{"message": object{
		"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": model, "content": []any{},
		"usage": object{"input_tokens": InputTokens, "output_tokens": 0},
	}})
	for _, text := range reply.texts {
		sendBlock(object{"type": "text", "text": ""}, object{"type": "text_delta", "text": text})
	}
	stopReason := "end_turn"
	if reply.tool != "" {
		stopReason = "tool_use"
		sendBlock(object{"type": "tool_use", "id": "toolu_" + rand.Text(), "name": reply.tool, "input": object{}},
			object{"type": "input_json_delta", "partial_json": reply.input})
	}
	send("message_delta", object{"delta": object{"stop_reason": stopReason}, "usage": object{"output_tokens": OutputTokens}})
	send("message_stop", object{})
}

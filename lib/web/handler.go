package web

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"cortex/lib/api"
	"cortex/lib/service"
)

// This file makes handlers of the API's calls.

const maxRequest = 256 << 10

// done is the reply where there is nothing to tell.
var done = map[string]bool{"ok": true}

// failing sends the error that a handler returns.
func failing(handle func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := handle(w, r); err != nil {
			service.Fail(w, err)
		}
	}
}

// replying sends its value too.
func replying[Out any](handle func(*http.Request) (Out, error)) http.HandlerFunc {
	return failing(func(w http.ResponseWriter, r *http.Request) error {
		reply, err := handle(r)
		if err == nil {
			service.Reply(w, reply)
		}
		return err
	})
}

func replyWith(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	service.Reply(w, value)
}

// asking adapts a call without arguments.
func asking[Out any](call func(context.Context) (Out, error)) func(*http.Request) (Out, error) {
	return func(r *http.Request) (Out, error) { return call(r.Context()) }
}

// byPath adapts a call that takes a part of the path.
func byPath[Out any](name string, call func(context.Context, string) (Out, error)) func(*http.Request) (Out, error) {
	return func(r *http.Request) (Out, error) { return call(r.Context(), r.PathValue(name)) }
}

// taking adapts a call that takes the request's body, which may be absent.
func taking[In, Out any](call func(context.Context, In) (Out, error)) http.HandlerFunc {
	return takingFor(func(ctx context.Context, _ string, body In) (Out, error) { return call(ctx, body) })
}

// takingFor is taking for a call that also takes the id in the path.
func takingFor[In, Out any](call func(context.Context, string, In) (Out, error)) http.HandlerFunc {
	return failing(func(w http.ResponseWriter, r *http.Request) error {
		var body In
		if err := decodeOptional(w, r, &body); err != nil {
			return err
		}
		reply, err := call(r.Context(), r.PathValue("id"), body)
		if err == nil {
			service.Reply(w, reply)
		}
		return err
	})
}

func decodeOptional(w http.ResponseWriter, r *http.Request, body any) error {
	if r.ContentLength == 0 {
		return nil
	}
	return service.Decode(w, r, maxRequest, body)
}

func badRequest(format string, args ...any) error {
	return &api.Error{Status: http.StatusBadRequest, Message: fmt.Sprintf(format, args...)}
}

// number reads a query parameter that may be absent.
func number(r *http.Request, name string, absent int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return absent, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, badRequest("%s must be a whole number, not %.40q", name, text)
	}
	return n, nil
}

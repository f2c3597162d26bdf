package service

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"cortex/lib/api"
	"cortex/lib/jsonl"
)

// ReplyList is Reply for a list that may be long. The caller can decode its start while the rest is encoded.
func ReplyList[T any](w http.ResponseWriter, list []T) {
	w.Header().Set("Content-Type", "application/json")
	out := bufio.NewWriterSize(w, 64<<10)
	encoder := jsonl.NewEncoder(out)
	_ = out.WriteByte('[') // a caller that left needs no answer
	for i := range list {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		_ = encoder.Encode(&list[i])
	}
	_, _ = out.WriteString("]\n")
	_ = out.Flush()
}

// Reply sends value as JSON.
func Reply(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = jsonl.NewEncoder(w).Encode(value) // a caller that left needs no answer
}

// Fail sends err as an *api.Error, with status 500 unless it holds one that has its own.
func Fail(w http.ResponseWriter, err error) {
	reply := api.Error{Status: http.StatusInternalServerError, Message: err.Error()}
	if e, ok := errors.AsType[*api.Error](err); ok {
		reply.Code, reply.Hint = e.Code, e.Hint
		if e.Status != 0 {
			reply.Status = e.Status
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.Status)
	Reply(w, reply)
}

// Decode reads a JSON request of at most limit bytes.
func Decode(w http.ResponseWriter, r *http.Request, limit int64, request any) error {
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, limit)).Decode(request)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &api.Error{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf("the request is larger than %d bytes", limit)}
	}
	if err != nil {
		return &api.Error{Status: http.StatusBadRequest, Message: "malformed request: " + err.Error()}
	}
	return nil
}

// Lines starts an NDJSON reply, and returns the function that sends one line at once.
func Lines(w http.ResponseWriter) (send func(value any) error) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	control, enc := http.NewResponseController(w), jsonl.NewEncoder(w)
	_ = control.Flush() // the first send reports a caller that left
	return func(value any) error { return errors.Join(enc.Encode(value), control.Flush()) }
}

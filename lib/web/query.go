package web

import (
	"fmt"
	"net/http"
	"strconv"

	"cortex/lib/api"
)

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

package browser

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"cortex/lib/api"
	"cortex/lib/wire"
)

//go:embed device.sh
var script string

const (
	// caller is this package's name in the audit log.
	caller     = "browser"
	stepLimit  = time.Minute
	answerWait = 15 * time.Second
	maxAnswer  = 4096
)

// A chrome is the browser of one device, as one session reaches it.
type chrome struct {
	api.Caller
	device string
}

// An endpoint is where on its device a Chrome takes a debugger.
type endpoint struct {
	port uint16
	path string // random, so it names one run of Chrome
}

// step runs one of the script's steps, and returns what it printed.
func (c chrome) step(ctx context.Context, name string) (string, error) {
	var result wire.BashResult
	err := c.Gateway.Run(ctx, api.Request{
		Device: c.device, Action: wire.ActionBash, Caller: c.Name, Session: c.Session, Result: &result,
		Params: wire.BashParams{Command: "set -- " + name + "\n" + script, TimeoutMs: stepLimit.Milliseconds(), MaxOutput: maxAnswer},
	})
	if err == nil && result.ExitCode != 0 {
		err = &api.Error{
			Status: http.StatusFailedDependency, Code: api.CodeActionFailed,
			Message: fmt.Sprintf("cannot %s Chrome on %s: %s", name, c.device, strings.TrimSpace(result.Stderr)),
		}
	}
	return result.Stdout, err
}

// find says why Chrome could not be started.
func (c chrome) find(ctx context.Context) error {
	_, err := c.step(ctx, "find")
	if failure, ok := errors.AsType[*api.Error](err); ok {
		switch failure.Code {
		case api.CodeActionFailed:
			failure.Hint = "install Chrome or Chromium there, or export CORTEX_CHROME with its path in the device's shellInit"
		case api.CodeOffline, api.CodeUnknownDevice: // the prompt need not have named it, as a session keeps its browser
			failure.Hint = "the session's browser is to run there; give --browser another device, or " + api.NoBrowser
		}
	}
	return err
}

// open adopts a Chrome that answers, or starts one.
func (c chrome) open(ctx context.Context) (endpoint, error) {
	at, err := c.start(ctx)
	if !api.HasCode(err, api.CodeActionFailed) || ctx.Err() != nil {
		return at, err
	}
	if err := c.stop(ctx); err != nil {
		return at, err
	}
	return c.start(ctx)
}

func (c chrome) start(ctx context.Context) (at endpoint, err error) {
	printed, err := c.step(ctx, "start")
	if err != nil {
		return at, err
	}
	if _, err = fmt.Sscan(printed, &at.port, &at.path); err == nil {
		err = c.verify(ctx, at)
	}
	if err != nil {
		return at, &api.Error{Code: api.CodeActionFailed, Message: fmt.Sprintf("Chrome on %s does not answer: %v", c.device, err)}
	}
	return at, nil
}

// verify makes sure that the port has not passed to another program since Chrome noted it.
func (c chrome) verify(ctx context.Context, at endpoint) error {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1/json/version", nil)
	if err != nil {
		return err
	}
	resp, err := over(c.Dial(ctx, c.device, at.port)).RoundTrip(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	var version struct {
		Debugger string `json:"webSocketDebuggerUrl"`
	}
	if err := json.NewDecoder(http.MaxBytesReader(nil, resp.Body, maxAnswer)).Decode(&version); err != nil {
		return err
	}
	if debugger, err := url.Parse(version.Debugger); err != nil || debugger.Path != at.path {
		return fmt.Errorf("port %d belongs to another program", at.port)
	}
	return nil
}

func (c chrome) stop(ctx context.Context) error {
	_, err := c.step(ctx, "stop")
	return err
}

// over returns a transport for one request on conn.
func over(conn net.Conn) http.RoundTripper {
	return &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
}

// Package workspace is the hub's side of confined workspaces: it pairs computers, holds their sockets, and
// ends each session's sealed channel. It shares no table with the devices, so neither can pass for the other.
package workspace

import (
	"crypto/ed25519"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/gorilla/websocket"

	"cortex/lib/api"
	"cortex/lib/gateway/audit"
	"cortex/lib/home"
	"cortex/lib/service"
)

// A Service is safe for concurrent use. It is off until Reload finds it turned on.
type Service struct {
	// Hold keeps an upgrade waiting during a call, which would not survive a restart.
	Hold func() (release func())

	home  home.Dir
	port  api.DevicePort
	audit *audit.Log

	mu       sync.Mutex // guards all below, and the sessions of every conn
	stamp    string     // of .env when it was last read
	enabled  bool
	problem  error // why its files cannot be used, though it is on
	key      ed25519.PrivateKey
	pairings []pairing
	conns    map[string]*conn // by computer id
	codes    codes
	failures failures
	changed  chan struct{} // closed and replaced when the list changes
}

// New touches no file.
func New(dir home.Dir, port api.DevicePort, log *audit.Log) *Service {
	return &Service{
		Hold: func() func() { return func() {} }, home: dir, port: port, audit: log,
		conns: map[string]*conn{}, failures: failures{}, changed: make(chan struct{}),
	}
}

// Routes adds those of the gateway's socket.
func (s *Service) Routes(mux *http.ServeMux) {
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /v1/workspaces":             s.serveList,
		"GET /v1/workspaces/events":      s.serveEvents,
		"GET /v1/workspaces/call":        s.serveCall,
		"POST /v1/workspaces/codes":      s.serveCode,
		"DELETE /v1/workspaces/computer": s.serveRevoke,
		"DELETE /v1/workspaces/channel":  s.serveClose,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.Reload() // the file's watcher may have yet to report an opt-in
			handler(w, r)
		})
	}
}

// Reload applies config/.env if that has changed. A broken one changes nothing; the gateway reports it.
func (s *Service) Reload() {
	s.mu.Lock()
	defer s.mu.Unlock()
	stamp := home.Stamp(s.home.Config(".env"))
	if stamp == s.stamp && s.problem == nil {
		return
	}
	env, err := s.home.Env()
	if s.stamp = stamp; err != nil {
		return
	}
	enabled := slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(env.Get(api.WorkspaceVariable)))
	if enabled == s.enabled && s.problem == nil {
		return
	}
	s.enabled, s.problem, s.codes = enabled, nil, nil
	if enabled {
		s.problem = s.load()
	}
	for _, c := range s.conns {
		s.drop(c, websocket.CloseGoingAway, api.ErrWorkspacesOff.Message)
	}
	s.announce()
}

// Problem says why workspaces cannot be served though they are on, if so.
func (s *Service) Problem() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.problem
}

// usable says why the routes must refuse. s.mu is held.
func (s *Service) usable() error {
	if !s.enabled {
		return api.ErrWorkspacesOff
	}
	return s.problem
}

// announce wakes those who watch the list. s.mu is held.
func (s *Service) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// view fails rather than list nothing, which would look as if every computer was revoked. s.mu is held.
func (s *Service) view() (api.Workspaces, error) {
	view := api.Workspaces{Enabled: s.enabled, Computers: []api.Computer{}}
	if s.usable() == nil {
		for _, p := range s.pairings {
			p.Online = s.conns[p.ID] != nil
			view.Computers = append(view.Computers, p.Computer)
		}
	}
	return view, s.problem
}

func (s *Service) snapshot() (api.Workspaces, <-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	view, err := s.view()
	return view, s.changed, err
}

func (s *Service) serveList(w http.ResponseWriter, _ *http.Request) {
	view, _, err := s.snapshot()
	reply(w, view, err)
}

func (s *Service) serveEvents(w http.ResponseWriter, r *http.Request) {
	for send := service.Lines(w); ; {
		view, changed, err := s.snapshot()
		if err == nil && send(view) != nil {
			return
		}
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

func (s *Service) serveRevoke(w http.ResponseWriter, r *http.Request) {
	computer, err := s.revoke(r.FormValue("name"))
	reply(w, computer, err)
}

// revoke changes nothing unless that can be saved: a restart must not bring a computer back.
func (s *Service) revoke(name string) (api.Computer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	view, err := s.view()
	if err != nil {
		return api.Computer{}, err
	}
	computer, err := view.Find(name)
	if err != nil {
		return computer, err
	}
	if err := s.commit(slices.DeleteFunc(slices.Clone(s.pairings), withID(computer.ID))); err != nil {
		return computer, err
	}
	slog.Info("revoked a computer", "computer", computer.Name)
	computer.Online = false
	return computer, nil
}

func reply(w http.ResponseWriter, value any, err error) {
	if err != nil {
		service.Fail(w, err)
	} else {
		service.Reply(w, value)
	}
}

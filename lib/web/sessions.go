package web

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"cortex/lib/api"
	"cortex/lib/web/markdown"
)

const (
	defaultSessions = 50
	// A page of events ends at whichever of these comes first.
	eventsPerPage, bytesPerPage = 200, 2 << 20
)

type sessionList struct {
	Sessions []api.Session `json:"sessions"` // the most recently active first
	Total    int           `json:"total"`    // that match
}

func (s *server) listSessions(r *http.Request) (sessionList, error) {
	limit, err := number(r, "limit", defaultSessions)
	if err != nil {
		return sessionList{}, err
	}
	all, err := s.runner.Sessions(r.Context())
	words, found := strings.Fields(strings.ToLower(r.URL.Query().Get("q"))), []api.Session{}
	for _, session := range slices.Backward(all) {
		text := strings.ToLower(strings.Join([]string{session.Title, session.ID, session.ModelID(), session.Workspace, session.Channel}, " "))
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
			found = append(found, session)
		}
	}
	return sessionList{found[:min(limit, len(found))], len(found)}, err
}

// A shownEvent has the Markdown of its text, or of its plan, parsed.
type shownEvent struct {
	api.Event
	Markdown []markdown.Node `json:"markdown,omitempty"`
}

func show(e api.Event) shownEvent {
	switch {
	case e.Type == api.EventText, e.Type == api.EventDelta:
		return shownEvent{e, markdown.Parse(e.Text)}
	case e.Inquiry != nil:
		return shownEvent{e, showInquiry(*e.Inquiry).Markdown}
	}
	return shownEvent{Event: e}
}

type shownInquiry struct {
	api.Inquiry
	Markdown []markdown.Node `json:"markdown,omitempty"`
}

func showInquiry(q api.Inquiry) shownInquiry {
	if q.Kind == api.InquiryPlan {
		return shownInquiry{q, markdown.Parse(q.Detail)}
	}
	return shownInquiry{Inquiry: q}
}

func (s *server) questions(ctx context.Context) ([]shownInquiry, error) {
	open, err := s.runner.Inquiries(ctx)
	shown := make([]shownInquiry, len(open))
	for i, q := range open {
		shown[i] = showInquiry(q)
	}
	return shown, err
}

type eventPage struct {
	Session api.Session  `json:"session"`
	Events  []shownEvent `json:"events"`
}

// pageOfEvents returns the last events, or the last ones before a number, so a log's length costs nothing.
func (s *server) pageOfEvents(r *http.Request) (page eventPage, err error) {
	if page.Session, err = s.runner.Session(r.Context(), r.PathValue("id")); err != nil {
		return page, err
	}
	before, err := number(r, "before", page.Session.LastSeq+1)
	if err != nil {
		return page, err
	}
	last := min(before-1, page.Session.LastSeq)
	size := func(e api.Event) int { return len(e.Text) + len(e.Tool.Input) }
	var events []api.Event
	var held int
	for e, err := range s.runner.Events(r.Context(), page.Session.ID, max(0, last-eventsPerPage)) {
		if err != nil {
			return page, err
		}
		if e.Seq > last {
			break
		}
		for events, held = append(events, e), held+size(e); held > bytesPerPage && len(events) > 1; {
			held -= size(events[0])
			events = slices.Delete(events, 0, 1)
		}
	}
	page.Events = make([]shownEvent, len(events))
	for i, e := range events {
		page.Events[i] = show(e)
	}
	return page, nil
}

func (s *server) stop(ctx context.Context, session string, request api.StopRequest) (api.Stopped, error) {
	return s.runner.StopTurn(ctx, session, request.Turn)
}

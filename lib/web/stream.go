package web

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/notice"
	"cortex/lib/wire"
)

const (
	noticeDays, mostNotices = 7, 50
	// lookEvery is how often what has no events of its own is looked at, and a source that failed is tried.
	lookEvery = time.Second
)

// A feed is one reader's stream. It has all that a page follows, as browsers open few connections to a host.
type feed struct {
	*server
	*eventStream
	asking sync.Mutex // keeps lists of questions in order
}

// A source sends events until it fails. It calls well once it knows that it works.
type source func(ctx context.Context, well func()) error

// streamEvents follows the hub, and with it one session or job from the place after.
func (s *server) streamEvents(w http.ResponseWriter, r *http.Request) error {
	after, err := number(r, "after", -1)
	if err != nil {
		return err
	}
	if last, err := strconv.Atoi(r.Header.Get("Last-Event-ID")); err == nil {
		after = last
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	f := &feed{server: s, eventStream: newEventStream(w, cancel)}
	sources := map[string]source{"sessions": f.followSessions, "machines": f.followMachines, "workspaces": f.followWorkspaces, "notices": f.followNotices}
	if session := r.URL.Query().Get("session"); session != "" {
		sources["transcript"] = (&transcript{feed: f, session: session, after: max(after, 0)}).follow
	} else if job := r.URL.Query().Get("job"); job != "" {
		sources["log"] = (&jobLog{feed: f, id: wire.JobID(job), offset: int64(after)}).follow
	}

	_, canPreview := s.previewOrigins(r)
	f.send("hello", map[string]any{"static": s.pages.Static, "previews": canPreview})
	var following sync.WaitGroup
	for name, follow := range sources {
		following.Go(func() { f.keep(ctx, name, follow) })
	}
	f.ping(ctx)
	following.Wait()
	return nil
}

// A problem without an Error says that a source works again.
type problem struct {
	Source string     `json:"source"`
	Error  *api.Error `json:"error,omitempty"`
}

// keep tries a source again until it is done, so that one daemon's absence leaves the rest of the page alive.
func (f *feed) keep(ctx context.Context, name string, follow source) {
	var told string
	well := func() {
		if told != "" {
			told = ""
			f.send("problem", problem{Source: name})
		}
	}
	for {
		err := follow(ctx, well)
		if err == nil || ctx.Err() != nil {
			return
		}
		if err.Error() != told {
			told = err.Error()
			f.send("problem", problem{name, asError(err)})
		}
		if !pause(ctx, 2*lookEvery) {
			return
		}
	}
}

// followSessions sends the sessions that change. A reader lists them when it is sent "sessions".
func (f *feed) followSessions(ctx context.Context, well func()) error {
	since := time.Now()
	if err := f.sendQuestions(ctx); err != nil {
		return err
	}
	well()
	f.send("sessions", done)
	asked := map[string]bool{} // the sessions with open questions
	for session, err := range f.runner.WatchSessions(ctx) {
		if err != nil {
			return err
		}
		if session.UpdatedAt.After(since) || session.State != api.SessionIdle {
			f.send("session", session)
		}
		if asked[session.ID] || session.Questions > 0 {
			if asked[session.ID] = session.Questions > 0; f.sendQuestions(ctx) != nil {
				break
			}
		}
	}
	return errEnded
}

var errEnded = &api.Error{Message: "a daemon of the hub has stopped sending events", Hint: "see `cortex status`"}

func (f *feed) sendQuestions(ctx context.Context) error {
	f.asking.Lock()
	defer f.asking.Unlock()
	open, err := f.questions(ctx)
	if err == nil {
		f.send("questions", open)
	}
	return err
}

func (f *feed) followMachines(ctx context.Context, well func()) error {
	for e, err := range f.gateway.DeviceEvents(ctx) {
		if err != nil {
			return err
		}
		if e.Type == api.DeviceSignals {
			continue
		}
		machines, err := f.machines(ctx)
		if err != nil {
			return err
		}
		well()
		f.send("machines", machines)
	}
	return errEnded
}

func (f *feed) followWorkspaces(ctx context.Context, well func()) error {
	for list, err := range f.gateway.WatchWorkspaces(ctx) {
		if err != nil {
			return err
		}
		well()
		f.send("workspaces", list)
	}
	return errEnded
}

// followNotices also lists the questions again: one that belongs to no session is announced only by a notice.
func (f *feed) followNotices(ctx context.Context, _ func()) error {
	for sent := "none"; ; {
		if stamp := home.Stamp(notice.Path(f.dir)); stamp != sent {
			sent = stamp
			notices, _ := notice.Since(f.dir, time.Now().AddDate(0, 0, -noticeDays)) // a damaged line hides no other
			f.send("notices", append([]notice.Notice{}, notices[max(0, len(notices)-mostNotices):]...))
			if n := len(notices); n > 0 && notices[n-1].Offer.Kind == notice.OfferAnswer {
				_ = f.sendQuestions(ctx) // followSessions reports a runner that is away
			}
		}
		if !pause(ctx, lookEvery) {
			return nil
		}
	}
}

package chat

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"cortex/lib/api"
	"cortex/lib/chat/markup"
)

const (
	// gathering lets messages that were sent together, and have overtaken each other, get back in order.
	gathering = 100 * time.Millisecond
	// commandWait bounds a command. A prompt waits for the hub as long as that takes.
	commandWait = 2 * time.Minute
	// strangers begins the id of an event that is only answered with its sender's id.
	strangers = "stranger/"
)

// Hear takes an event, and returns as soon as it is on disk. After an error it must not be acknowledged.
func (b *Bot) Hear(e Event) error {
	if time.Since(e.Time) > seenKept {
		slog.Warn("an event is too old to tell whether it was handled, and is dropped", "time", e.Time)
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	taken, err := b.takeLocked(e)
	if err != nil {
		return err
	}
	return b.markHeardLocked(e, taken && b.allows(e.User))
}

// takeLocked stores an event and has it handled, unless it is to be ignored or has come before.
func (b *Bot) takeLocked(e Event) (taken bool, err error) {
	if !b.allows(e.User) {
		if e.Press != nil || !e.Direct {
			return false, nil
		}
		// A stranger's words are not even stored, and one answer a minute is enough.
		e = Event{ID: fmt.Sprintf("%s%s/%d", strangers, e.User, e.Time.Unix()/60), User: e.User, Place: e.Place, Time: e.Time}
	} else if e.Press == nil {
		if meant, err := b.isMeantLocked(e); !meant || err != nil {
			return false, err
		}
		e.Text = withoutSecrets(e.Text)
	}
	if b.seen.has(e.ID) || b.waiting.has(e.ID) {
		return false, nil
	}
	if err := b.waiting.set(e.ID, e); err != nil {
		return false, err
	}
	b.enqueueLocked(e)
	return true, nil
}

// enqueueLocked keeps the messages of a place in order. A press waits for nothing, as it may be Stop.
func (b *Bot) enqueueLocked(e Event) {
	lane := e.Place.String()
	if e.Press != nil {
		lane = e.ID
	}
	queue, hasWorker := b.lanes[lane]
	if b.lanes[lane] = append(queue, e); !hasWorker {
		b.workers.Go(func() { b.work(lane) })
	}
}

func (b *Bot) work(lane string) {
	for pause(b.ctx, gathering) == nil {
		e, ok := b.next(lane)
		if !ok {
			return
		}
		// After a crash between the two writes it is still waiting, but seen.
		if !b.seen.has(e.ID) && b.handle(e) != nil {
			return
		}
		_ = persist(b.ctx, "note an event as handled", func() error {
			if err := b.seen.set(e.ID, true); err != nil {
				return err
			}
			return b.waiting.remove(e.ID)
		})
	}
}

// next takes the oldest event of a lane, or retires the lane.
func (b *Bot) next(lane string) (e Event, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	queue := b.lanes[lane]
	if len(queue) == 0 {
		delete(b.lanes, lane)
		return e, false
	}
	slices.SortStableFunc(queue, func(a, b Event) int { return a.Time.Compare(b.Time) })
	b.lanes[lane] = queue[1:]
	return queue[0], true
}

// A request is an event that is being handled.
type request struct {
	*Bot
	Event
	ctx context.Context
}

// handle fails only when the bot is stopping. It is then repeated, with the same outcome.
func (b *Bot) handle(e Event) error {
	ctx, cancel := context.WithTimeout(b.ctx, commandWait)
	defer cancel()
	r := &request{Bot: b, Event: e, ctx: ctx}
	answer, err := r.respond()
	if b.ctx.Err() != nil {
		return b.ctx.Err()
	}
	if err != nil {
		answer = failure(err)
	}
	if answer.markdown == "" {
		return nil
	}
	return r.reply(answer)
}

func (r *request) respond() (card, error) {
	switch c, isCommand := parseCommand(r.Text); {
	case strings.HasPrefix(r.ID, strangers):
		return say("Your id is %s.", markup.Code(r.User)), nil
	case !r.allows(r.User): // any more
		return card{}, nil
	case r.Press != nil:
		return r.press()
	case isCommand:
		return r.obey(c)
	}
	r.ctx = r.Bot.ctx
	return r.prompt()
}

// reply shows a card as the answer to the event, in place of any earlier one.
func (r *request) reply(c card) error { return r.showAt(r.replyKey(), c) }

func (r *request) replyKey() string { return "reply/" + r.ID }

func (r *request) showAt(key string, c card) error {
	return r.overlook(r.show(r.Bot.ctx, key, r.Place, c), key, "a reply in "+r.Place.String())
}

func failure(err error) card {
	if errors.Is(err, context.DeadlineExceeded) {
		err = &api.Error{Message: "the hub does not answer", Hint: "`cortex status` there says why"}
	}
	c := say("⚠️ %s", prose(err.Error()))
	if hint := api.Hint(err); hint != "" {
		c.markdown += "\n" + prose(hint)
	}
	if api.HasCode(err, api.CodeNoLogin) {
		c.markdown += "\nYou can log in from here: see `!login`."
	}
	return c
}

// isOutage reports whether err only says that a daemon is away, or that the disk has failed.
func isOutage(err error) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return err != nil && (!ok || refusal.Code == api.CodeNotRunning)
}

func refusef(format string, args ...any) error {
	return &api.Error{Message: fmt.Sprintf(format, args...)}
}

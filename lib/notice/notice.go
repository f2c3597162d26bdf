// Package notice keeps data/notices.jsonl: what the user should hear about, from any daemon.
package notice

import (
	"errors"
	"log/slog"
	"time"

	"cortex/lib/home"
	"cortex/lib/jsonl"
)

// A Notice is one message for the user.
type Notice struct {
	Time   time.Time `json:"time"`
	Source string    `json:"source"`
	Text   string    `json:"text"`
	Offer  Offer     `json:"offer,omitzero"`
}

// An Offer is what a frontend can put a button on.
type Offer struct {
	Kind     string `json:"kind"`
	Provider string `json:"provider,omitempty"`
	Backend  string `json:"backend,omitempty"`  // of a login
	AuthType string `json:"authType,omitempty"` // likewise
	Session  string `json:"session,omitempty"`
	Inquiry  string `json:"inquiry,omitempty"`
}

// The kinds of offer.
const (
	OfferLogin   = "login"
	OfferResume  = "resume"  // a throttled provider's work, now
	OfferAnswer  = "answer"  // an inquiry
	OfferSession = "session" // carry it on
)

// FromScript is the source of what `cortex notify` posts.
const FromScript = "notify"

const fileName = "notices.jsonl"

// Post logs text and appends it to the notices. It is itself how faults are reported, so its own
// failure is only logged.
func Post(dir home.Dir, source, text string) { PostOffer(dir, source, text, Offer{}) }

// PostOffer is Post for a notice that the user can act on.
func PostOffer(dir home.Dir, source, text string, offer Offer) {
	slog.Warn(text)
	if err := Append(dir, Notice{Source: source, Text: text, Offer: offer}); err != nil {
		slog.Error("cannot store a notice", "error", err)
	}
}

// Path is where the notices are, for those who watch for more.
func Path(dir home.Dir) string { return dir.Data(fileName) }

// Append gives a notice the present time, and stores it.
func Append(dir home.Dir, n Notice) error {
	path := Path(dir)
	return home.Locked(path, func() error {
		log, err := jsonl.Open(path)
		if err != nil {
			return err
		}
		n.Time = time.Now()
		return errors.Join(log.Append(n), log.Sync(), log.Close())
	})
}

// Since returns the notices posted after a time, oldest first.
func Since(dir home.Dir, after time.Time) ([]Notice, error) {
	var notices []Notice
	var damage error
	for n, err := range jsonl.Read[Notice](Path(dir)) {
		if err != nil {
			damage = errors.Join(damage, err)
		} else if n.Time.After(after) {
			notices = append(notices, n)
		}
	}
	return notices, damage
}

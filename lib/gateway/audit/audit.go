// Package audit keeps data/audit.jsonl: a line before each remote action is forwarded, and one
// when its outcome arrives.
package audit

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/jsonl"
	"cortex/lib/wire"
)

const (
	eventStart = "start"
	// A resume repeats the start, whose own line is missing if the gateway died just before it.
	eventResume = "resume"
	eventEnd    = "end"
)

type line struct {
	Event string `json:"event"`
	api.AuditRecord
}

// A Log is the audit log of one home.
type Log struct {
	path string
	file *jsonl.Log
	*tally
}

// Open opens the log for the life of the process: a run that arrives as the gateway stops must not
// be refused for want of it.
func Open(dir home.Dir) (*Log, error) {
	path := dir.Data("audit.jsonl")
	file, err := jsonl.Open(path)
	return &Log{path, file, newTally()}, err
}

// Start records an action that is about to be forwarded. who holds its caller, session and device.
func (l *Log) Start(id wire.ID, who api.AuditRecord, spec wire.Spec) error {
	entry := line{eventStart, who}
	if spec.Resume {
		entry.Event = eventResume
	} else {
		l.countStart(who.Device)
	}
	entry.ID, entry.StartedAt, entry.Action = id.Short(), time.Now(), spec.Action
	entry.Subject = wire.BlankSecrets(cmp.Or(wire.Subject(spec.Params), spec.Subject))
	if err := l.file.Append(entry); err != nil {
		return fmt.Errorf("cannot write the audit log: %w", err)
	}
	return nil
}

// End records an outcome. A failure is only logged: the result must still reach its caller.
func (l *Log) End(id wire.ID, exit wire.Exit) {
	l.countEnd(exit)
	err := l.file.Append(line{eventEnd, api.AuditRecord{
		ID: id.Short(), EndedAt: time.Now(), ExitCode: exit.Status,
		Error: wire.Shorten(exit.Error, 512), DurationMs: &exit.DurationMs,
	}})
	if err != nil {
		slog.Error("cannot write the audit log", "error", err)
	}
}

// Query returns one record for each action that matches, with its lines joined.
func (l *Log) Query(q api.AuditQuery) []*api.AuditRecord {
	records := []*api.AuditRecord{}
	byID := map[string]*api.AuditRecord{}
	for entry, err := range jsonl.Read[line](l.path) {
		known := byID[entry.ID]
		switch {
		case err != nil:
			slog.Warn("skipping a damaged audit line", "error", err)
		case entry.Event == eventEnd:
			// A result can be delivered again after a break; the first is the record.
			if known != nil && known.EndedAt.IsZero() {
				known.EndedAt, known.ExitCode, known.Error, known.DurationMs = entry.EndedAt, entry.ExitCode, entry.Error, entry.DurationMs
			}
		case known == nil && matches(q.Device, entry.Device) && matches(q.Session, entry.Session):
			records, byID[entry.ID] = append(records, &entry.AuditRecord), &entry.AuditRecord
			if q.Limit > 0 && len(records) > q.Limit {
				delete(byID, records[0].ID)
				records = records[1:]
			}
		}
	}
	return records
}

func matches(want, got string) bool { return want == "" || want == got }

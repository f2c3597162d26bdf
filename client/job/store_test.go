package job

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"cortex/lib/home"
	"cortex/lib/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// leave makes the folder of a job that began a month ago, and has no wrapper.
func leave(t *testing.T, s Store, log string) (wire.JobID, folder) {
	id := s.newID()
	f, err := s.create(id)
	check(t, err)
	check(t, f.publish(startRecord, start{PID: 1}))
	check(t, os.WriteFile(f.path(logFile), []byte(log), 0o600))
	age(t, f, startRecord, logFile)
	return id, f
}

func age(t *testing.T, f folder, names ...string) {
	longAgo := time.Now().AddDate(0, -1, 0)
	for _, name := range names {
		check(t, os.Chtimes(f.path(name), longAgo, longAgo))
	}
}

func wantStates(t *testing.T, s Store, want map[wire.JobID]string) {
	t.Helper()
	list, err := s.List(t.Context(), struct{}{})
	check(t, err)
	for _, job := range list.Jobs {
		if job.State != want[job.ID] {
			t.Errorf("%s is %s, want %q", job.ID, job.State, want[job.ID])
		}
	}
	if len(list.Jobs) != len(want) {
		t.Errorf("%d jobs, want %d", len(list.Jobs), len(want))
	}
}

func TestPruneKeepsWhatRunsOrEndedLately(t *testing.T) {
	s := NewStore(home.Dir(t.TempDir()), "box")
	running, f := leave(t, s, "")
	lock := flock.New(f.path(lockFile))
	check(t, lock.Lock())
	defer func() { check(t, lock.Unlock()) }()
	recent, f := leave(t, s, "")
	check(t, f.publish(endRecord, end{}))
	_, f = leave(t, s, "")
	check(t, f.publish(endRecord, end{}))
	age(t, f, endRecord)
	lost, f := leave(t, s, "")

	check(t, s.Prune())
	wantStates(t, s, map[wire.JobID]string{running: wire.JobRunning, recent: wire.JobExited, lost: wire.JobLost})
	age(t, f, lostFile)
	check(t, s.Prune())
	wantStates(t, s, map[wire.JobID]string{running: wire.JobRunning, recent: wire.JobExited})
}

func TestDevicesShareAHome(t *testing.T) {
	shared := home.Dir(t.TempDir())
	first, second := NewStore(shared, "node1"), NewStore(shared, "node2")
	id, _ := leave(t, first, "")
	wantStates(t, first, map[wire.JobID]string{id: wire.JobLost})
	wantStates(t, second, nil)
}

func TestLogRanges(t *testing.T) {
	s := NewStore(home.Dir(t.TempDir()), "box")
	id, _ := leave(t, s, "0123456789")
	for _, want := range []struct {
		offset, limit int64
		text, err     string
	}{
		{text: "0123456789"},
		{offset: 2, limit: 3, text: "234"},
		{offset: -4, text: "6789"},
		{offset: -1 << 63, limit: 2, text: "01"},
		{offset: 8, limit: 1<<63 - 1, text: "89"},
		{offset: 10},
		{offset: 11, err: "past the end"},
		{limit: -1, err: "negative"},
	} {
		var got strings.Builder
		_, err := s.Log(t.Context(), wire.JobLogParams{JobParams: wire.JobParams{ID: id}, Offset: want.offset, Limit: want.limit}, &got)
		if got.String() != want.text || (err == nil) != (want.err == "") || err != nil && !strings.Contains(err.Error(), want.err) {
			t.Errorf("got %q, %v; want %+v", &got, err, want)
		}
	}
}

type smallDisk struct {
	strings.Builder
	size int
}

func (d *smallDisk) Write(p []byte) (int, error) {
	n, _ := d.Builder.Write(p[:min(len(p), d.size-d.Len())])
	if n < len(p) {
		return n, errors.New("disk full")
	}
	return n, nil
}

func TestLogMarksItsGap(t *testing.T) {
	disk := &smallDisk{size: 3}
	log := &logWriter{file: disk}
	for _, text := range []string{"first", "second", "third"} {
		if text == "third" {
			disk.size = 100
		}
		if n, err := log.Write([]byte(text)); n != len(text) || err != nil {
			t.Errorf("writing %s gave %d, %v", text, n, err)
		}
	}
	if want := "fir\n[cortex: 8 bytes of output were dropped: disk full]\nthird"; disk.String() != want || log.droppedBytes() != 8 {
		t.Errorf("the log is %q, less %d bytes; want %q", disk, log.droppedBytes(), want)
	}
}

package machines

import (
	"encoding/json"
	"fmt"

	"github.com/tailscale/hujson"

	"cortex/lib/home"
)

// edit changes the file under its lock. Comments, order and unknown keys stay.
func edit(dir home.Dir, change func(entries *hujson.Object) error) error {
	return home.Locked(Path(dir), func() error {
		doc, entries, err := read(dir)
		if err != nil {
			return err
		}
		if err := change(entries); err != nil {
			return err
		}
		return home.WriteFile(Path(dir), doc.Root.Pack(), 0o600)
	})
}

// SetGPUCounts stores the counts of the named machines.
func SetGPUCounts(dir home.Dir, counts map[string]int) error {
	return edit(dir, func(entries *hujson.Object) error {
		for i := range entries.Members {
			entry := &entries.Members[i]
			count, changed := counts[key(*entry)]
			if value := entry.Value.Find("/gpuCount"); changed && value != nil {
				value.Value = hujson.Int(int64(count))
			}
		}
		return nil
	})
}

// Put gives a machine these keys, and deletes those that are nil. A new machine comes last, with
// its commands starting in the user's home.
func Put(dir home.Dir, name string, keys map[string]any) error {
	return edit(dir, func(entries *hujson.Object) error {
		if home.Member(entries, name) < 0 {
			home.SetMembers(entries, "\n  ", map[string]any{name: json.RawMessage(`{"cortexPath": "~", "gpuCount": 0}`)})
		}
		entry, ok := entries.Members[home.Member(entries, name)].Value.Value.(*hujson.Object)
		if !ok {
			return fmt.Errorf("%s: machine %q must be an object", Path(dir), name)
		}
		home.SetMembers(entry, " ", keys)
		return nil
	})
}

// Entry returns a machine's entry with all its keys, as plain JSON.
func Entry(dir home.Dir, name string) (entry json.RawMessage, err error) {
	doc, entries, err := read(dir)
	if err != nil {
		return nil, err
	}
	if i := home.Member(entries, name); i >= 0 {
		err = doc.Decode(entries.Members[i].Value, &entry)
	}
	return entry, err
}

// Remove deletes a machine's entry, if it has one.
func Remove(dir home.Dir, name string) error {
	return edit(dir, func(entries *hujson.Object) error {
		home.SetMembers(entries, "", map[string]any{name: nil})
		return nil
	})
}

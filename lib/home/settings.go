package home

import (
	"errors"
	"io/fs"
)

// Settings is config/settings.json.
type Settings struct {
	ClientUpdates bool `json:"clientHotReloadEnabled"`
}

// DefaultSettings apply to the keys that the file lacks.
var DefaultSettings = Settings{ClientUpdates: true}

// SettingsPath is where that file is.
func SettingsPath(d Dir) string { return d.Config("settings.json") }

// Settings reads the file, which is optional.
func (d Dir) Settings() (Settings, error) {
	s := DefaultSettings
	if err := ReadJSON(SettingsPath(d), &s); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errEmpty) {
		return Settings{}, err
	}
	return s, nil
}

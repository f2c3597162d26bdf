package home

import "cmp"

// Settings is config/settings.json.
type Settings struct {
	ClientUpdates    bool     `json:"clientHotReloadEnabled"`
	RetentionDays    int      `json:"sessionRetentionDays"`
	CompactReserve   int      `json:"piCompactReserveTokens"`
	MaxContextTokens *int     `json:"maxContextTokens"`
	DailyBudgetUSD   *float64 `json:"dailyBudgetUsd"`

	WaitpointSweepMs  int `json:"waitpointSweepMs"`
	WaitpointTTLMs    int `json:"waitpointTtlMs"`
	WaitpointMaxWakes int `json:"waitpointMaxWakesPerHour"`
}

// DefaultSettings apply to the keys that the file lacks.
var DefaultSettings = Settings{
	ClientUpdates: true, RetentionDays: 90, CompactReserve: 16384,
	WaitpointSweepMs: 30_000, WaitpointTTLMs: 168 * 3_600_000, WaitpointMaxWakes: 12,
}

// SettingsPath is where that file is.
func SettingsPath(d Dir) string { return d.Config("settings.json") }

// Settings reads the file, which is optional. One bad value rejects it.
func (d Dir) Settings() (Settings, error) {
	s := DefaultSettings
	doc, err := ReadOptional(SettingsPath(d))
	if err == nil {
		err = doc.Decode(doc.Root, &s)
	}
	if err != nil {
		return Settings{}, err
	}
	return s, cmp.Or(
		within(doc, "sessionRetentionDays", &s.RetentionDays, 1, 36500),
		within(doc, "piCompactReserveTokens", &s.CompactReserve, 1024, 131072),
		within(doc, "maxContextTokens", s.MaxContextTokens, 100_000, 1_000_000),
		within(doc, "dailyBudgetUsd", s.DailyBudgetUSD, 0, 1_000_000),
		within(doc, "waitpointSweepMs", &s.WaitpointSweepMs, 100, 3_600_000),
		within(doc, "waitpointTtlMs", &s.WaitpointTTLMs, 1000, 720*3_600_000),
		within(doc, "waitpointMaxWakesPerHour", &s.WaitpointMaxWakes, 1, 3600),
	)
}

// within checks a value unless it is nil.
func within[N int | float64](doc *Document, key string, value *N, least, most N) error {
	if value == nil || least <= *value && *value <= most {
		return nil
	}
	return doc.ErrorAt("/"+key, "%q must be from %v to %v, not %v", key, least, most, *value)
}

package home

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Settings is config/settings.json.
type Settings struct {
	ClientUpdates    bool     `json:"clientHotReloadEnabled"`
	RetentionDays    int      `json:"sessionRetentionDays"`
	CompactReserve   int      `json:"piCompactReserveTokens"`
	MaxContextTokens *int     `json:"maxContextTokens"`
	DailyBudgetUSD   *float64 `json:"dailyBudgetUsd"`

	AdminChannel       string `json:"adminChannel"` // Slack's
	FeishuAdminChannel string `json:"feishuAdminChannel"`

	AutoResume      *bool                `json:"autoResume"`
	RateLimits      map[string]RateLimit `json:"providerRateLimits"`
	UsageIntervalMs int                  `json:"providerUsageCollectionIntervalMs"`
	ReadAccounts    bool                 `json:"providerUsageCollectionEnabled"`

	WaitpointSweepMs  int `json:"waitpointSweepMs"`
	WaitpointTTLMs    int `json:"waitpointTtlMs"`
	WaitpointMaxWakes int `json:"waitpointMaxWakesPerHour"`
}

// A RateLimit says when a provider's work is held back: by its window's entry, else by its own.
type RateLimit struct {
	LimitPolicy
	Windows []struct {
		Type  string `json:"type"`
		Label string `json:"label"`
		LimitPolicy
	} `json:"windows"`
}

// A LimitPolicy has nil for a default.
type LimitPolicy struct {
	Enabled   *bool    `json:"enabled"`
	Threshold *float64 `json:"threshold"`
}

// DefaultSettings apply to the keys that the file lacks.
var DefaultSettings = Settings{
	ClientUpdates: true, RetentionDays: 90, CompactReserve: 16384, UsageIntervalMs: 300_000, ReadAccounts: true,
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
		within(doc, "providerUsageCollectionIntervalMs", &s.UsageIntervalMs, 1000, 24*3_600_000),
		checkRateLimits(doc, s.RateLimits),
	)
}

func checkRateLimits(doc *Document, limits map[string]RateLimit) (err error) {
	for _, provider := range slices.Sorted(maps.Keys(limits)) {
		at := "/providerRateLimits/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(provider)
		err = cmp.Or(err, limits[provider].check(doc, at))
		for i, window := range limits[provider].Windows {
			at := fmt.Sprintf("%s/windows/%d", at, i)
			if err = cmp.Or(err, window.check(doc, at)); err == nil && window.Type == "" {
				err = doc.ErrorAt(at, `a window of %q needs a "type", such as five_hour`, provider)
			}
		}
	}
	return err
}

func (p LimitPolicy) check(doc *Document, at string) error {
	if p.Threshold == nil || 0 < *p.Threshold && *p.Threshold <= 1 {
		return nil
	}
	return doc.ErrorAt(at+"/threshold", `"threshold" is a share above 0 and up to 1, such as 0.9, not %v`, *p.Threshold)
}

// within checks a value unless it is nil.
func within[N int | float64](doc *Document, key string, value *N, least, most N) error {
	if value == nil || least <= *value && *value <= most {
		return nil
	}
	return doc.ErrorAt("/"+key, "%q must be from %v to %v, not %v", key, least, most, *value)
}

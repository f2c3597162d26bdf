package web

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"cortex/lib/home"
	"cortex/lib/notice"
	"cortex/lib/setup"
)

// settings are the dashboard's part of config/.env. An origin that is not set has no Host.
type settings struct {
	token    string
	public   url.URL // the origin at which a proxy offers the dashboard
	previews url.URL // likewise for previews; its host may begin with *
	problem  error   // with the file as it is now; the rest is then from before
}

// A config reads the settings again when the file has changed.
type config struct {
	dir home.Dir

	mu     sync.Mutex
	stamp  *string
	latest settings
}

func (c *config) get() settings {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stamp := home.Stamp(c.dir.Config(".env")); c.stamp == nil || *c.stamp != stamp {
		c.stamp = &stamp
		if c.latest.problem = c.latest.read(c.dir); c.latest.problem != nil {
			notice.Post(c.dir, "web", c.latest.problem.Error())
		}
	}
	return c.latest
}

func (s *settings) read(dir home.Dir) error {
	env, err := dir.Env()
	if err != nil {
		return err
	}
	s.token = env[setup.WebTokenVariable] // not the environment's: scripts keep their copy there
	public, badPublic := parseOrigin(env, setup.WebURLVariable, false)
	previews, badPreviews := parseOrigin(env, setup.WebPreviewVariable, true)
	if err := cmp.Or(badPublic, badPreviews); err != nil {
		return fmt.Errorf("%s: %w", dir.Config(".env"), err)
	}
	if previews.Host != "" && (previews.Host == public.Host || isLoopback(previews.Host)) {
		return fmt.Errorf("%s: %s must have a host or port that is not the dashboard's", dir.Config(".env"), setup.WebPreviewVariable)
	}
	s.public, s.previews = public, previews
	return nil
}

// parseOrigin spells an origin as browsers do.
func parseOrigin(env home.Env, variable string, wildcard bool) (url.URL, error) {
	text := strings.TrimSuffix(strings.ToLower(env.Get(variable)), "/")
	if text == "" {
		return url.URL{}, nil
	}
	scheme, host, _ := strings.Cut(text, "://")
	usual, known := map[string]string{"http": ":80", "https": ":443"}[scheme]
	plain := host
	if wildcard {
		plain = strings.TrimPrefix(host, "*.")
	}
	if _, err := url.Parse(text); err != nil || !known || plain == "" || strings.ContainsAny(plain, "*/?#@") {
		return url.URL{}, fmt.Errorf("%s must be an address without a path, such as https://hub.example.com, not %q", variable, text)
	}
	return url.URL{Scheme: scheme, Host: strings.TrimSuffix(host, usual)}, nil
}

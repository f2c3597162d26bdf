package runner

import (
	"cmp"
	"context"

	"cortex/lib/api"
	"cortex/lib/runner/engine"
)

// This file has what sessions and subagents ask of the other parts, around a turn.

// check says why a turn with these settings could not run now.
func (r *runner) check(ctx context.Context, settings api.Settings) error {
	if err := r.unusableConfig(); err != nil {
		return err
	}
	if err := r.backends[settings.Backend].Check(ctx, settings); err != nil || settings.Browser == "" {
		return err
	}
	return r.browsers.Check(ctx, settings.Browser)
}

func (r *runner) identity(session string, settings api.Settings) (engine.Identity, error) {
	identity, err := r.outfitter.Identity(session, settings)
	if err == nil && settings.Browser != "" {
		identity.Servers["browser"], err = r.browsers.Server(session, settings.Browser)
	}
	return identity, err
}

func (r *runner) equip(spec *engine.Spec, subagent string) (release func(), err error) {
	r.addHooks(spec, subagent)
	return func() {}, nil
}

// unusableConfig says why no engine could start, if a file that all need is broken and has no good version.
func (r *runner) unusableConfig() error {
	_, err := r.dir.Env()
	return cmp.Or(err, r.outfitter.Unusable())
}

// pause lets a person's prompt through whenever it can run at all.
func (r *runner) pause(prompt api.Event) string {
	if err := r.unusableConfig(); err != nil {
		return "waiting for this to be mended: " + err.Error()
	}
	if prompt.Origin == "" {
		return ""
	}
	return r.budget.Exceeded()
}

// modes lists a provider's modes, its default first.
func (r *runner) modes(provider string) []string {
	env, _ := r.dir.Env() // a broken file is reported where a key is needed
	switch {
	case provider == "":
		return nil
	case provider != "anthropic":
		return []string{provider}
	case env.Get("ANTHROPIC_API_KEY") != "":
		return []string{api.ModeAPI, api.ModePlan}
	}
	return []string{api.ModePlan, api.ModeAPI}
}

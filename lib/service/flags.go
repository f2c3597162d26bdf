package service

import (
	"flag"
	"fmt"
	"strings"

	"cortex/lib/home"
)

// FillFlags gives each flag that is still unset the value of CORTEX_FLAG_NAME, from the environment
// or else from config/.env. It leaves out --systemd and --version, which are no settings.
func FillFlags(flags *flag.FlagSet, dir home.Dir) (err error) {
	env, _ := dir.Env() // a daemon reports a broken file when asked, and reads it again when it is mended
	settled := map[string]bool{"systemd": true, "version": true}
	flags.Visit(func(f *flag.Flag) { settled[f.Name] = true })
	flags.VisitAll(func(f *flag.Flag) {
		key := "CORTEX_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := env.Get(key); value != "" && !settled[f.Name] && f.Value.Set(value) != nil {
			err = fmt.Errorf("%s, in the environment or %s, cannot be %q; its default is %q", key, dir.Config(".env"), value, f.DefValue)
		}
	})
	return err
}

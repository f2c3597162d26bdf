package service

import (
	"flag"
	"fmt"
	"strings"

	"cortex/lib/home"
)

// FillFlags gives each flag that is still unset the value of CORTEX_FLAG_NAME, from the environment
// or else from config/.env.
func FillFlags(flags *flag.FlagSet, dir home.Dir) (err error) {
	env, _ := dir.Env() // a daemon reports a broken file when asked, and reads it again when it is mended
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	flags.VisitAll(func(f *flag.Flag) {
		key := "CORTEX_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := env.Get(key); value != "" && !given[f.Name] && f.Value.Set(value) != nil {
			err = fmt.Errorf("%s, in the environment or %s, cannot be %q; its default is %q", key, dir.Config(".env"), value, f.DefValue)
		}
	})
	return err
}

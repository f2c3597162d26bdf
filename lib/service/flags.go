package service

import (
	"flag"
	"fmt"
	"strings"

	"github.com/peterbourgon/ff/v3"

	"cortex/lib/home"
)

// ParseFlags sets each flag from args, else from CORTEX_FLAG_NAME in the environment, else from
// the same name in config/.env.
func ParseFlags(flags *flag.FlagSet, args []string, dir home.Dir) error {
	if err := ff.Parse(flags, args, ff.WithEnvVarPrefix("CORTEX")); err != nil {
		return err
	}
	// A broken file must not stop a daemon from starting; it reports that error when asked.
	env, _ := dir.Env()
	return FillFlags(flags, env)
}

// FillFlags gives the flags that are still unset their values from config/.env.
func FillFlags(flags *flag.FlagSet, env home.Env) (err error) {
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	flags.VisitAll(func(f *flag.Flag) {
		key := "CORTEX_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := env[key]; value != "" && !given[f.Name] && f.Value.Set(value) != nil {
			err = fmt.Errorf("config/.env: %s cannot be %q", key, value)
		}
	})
	return err
}

package runner

import (
	"context"
	"net/http"
	"sync"

	"cortex/lib/api"
)

// A program is a backend that runs one.
type program interface {
	Installed(context.Context) api.Engine
}

func (r *runner) describeEngines(req *http.Request) (any, error) {
	names := r.backends.Names()
	engines := make([]api.Engine, len(names))
	var asks sync.WaitGroup
	for i, name := range names {
		asks.Go(func() { engines[i] = r.backends[name].(program).Installed(req.Context()) })
	}
	asks.Wait()
	return engines, nil
}

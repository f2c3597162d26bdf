// Package lifecycle starts the hub's own client and keeps it up.
package lifecycle

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"cortex/lib/api"
	"cortex/lib/machines"
	"cortex/lib/service"
)

// retryAfter is the pause after a failure that no change of a file may mend.
const retryAfter = 2 * time.Second

// Run serves until ctx ends.
func Run(ctx context.Context, d *service.Daemon) error {
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()

	local := &localClient{daemon: d, gateway: api.NewGateway(d.Home)}
	changed := make(chan struct{}, 1)
	poke := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	if err := service.Watch(ctx, poke, machines.Path(d.Home), d.Home.Config(".env")); err != nil {
		return err
	}
	workers.Go(func() {
		// A gateway that restarts may have another port.
		for ctx.Err() == nil {
			for event, err := range local.gateway.DeviceEvents(ctx) {
				if err != nil {
					pause(ctx) // its socket is gone for now
				} else if event.Type == api.DevicesChanged {
					poke()
				}
			}
		}
	})

	var mu sync.Mutex
	var problem error
	workers.Go(func() {
		defer local.stopChild()
		for {
			err := local.reconcile(ctx)
			mu.Lock()
			if err != nil && ctx.Err() == nil && (problem == nil || problem.Error() != err.Error()) {
				slog.Error("cannot keep the hub's own client up to date", "error", err)
			}
			problem = err
			mu.Unlock()
			var retry <-chan time.Time
			if err != nil {
				retry = time.After(retryAfter)
			}
			select {
			case <-changed:
			case <-retry:
			case <-ctx.Done():
				return
			}
		}
	})
	return d.Serve(ctx, http.NewServeMux(), func() error {
		mu.Lock()
		defer mu.Unlock()
		return problem
	})
}

func pause(ctx context.Context) {
	select {
	case <-time.After(retryAfter):
	case <-ctx.Done():
	}
}

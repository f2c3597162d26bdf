// Package lifecycle installs clients, keeps them running and up to date, and removes them.
package lifecycle

import (
	"context"
	"fmt"
	"net/http"

	"cortex/lib/home"
	"cortex/lib/machines"
	"cortex/lib/service"
)

// caller is this daemon's name in the audit log.
const caller = "lifecycle"

// Options are the daemon's flags.
type Options struct {
	SSHConfig string // in place of the user's own
	Clients   string // the folder of OS-ARCH/cortex-client
}

// Run serves until ctx ends. Clients on other machines run on without it.
func Run(ctx context.Context, d *service.Daemon, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	f, err := newFleet(ctx, d, options)
	defer f.workers.Wait()
	defer cancel()
	if err != nil {
		return err
	}
	if err := service.Watch(ctx, f.reload, machines.Path(d.Home), d.Home.Config(".env"), home.SettingsPath(d.Home)); err != nil {
		return err
	}
	f.reload()
	f.workers.Go(f.followGateway)
	f.workers.Go(f.local.keepUp)

	tasks := &tasks{fleet: f}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/tasks", tasks.serveTask)
	routes.HandleFunc("POST /v1/answers", tasks.serveAnswer)
	routes.HandleFunc("GET /v1/reach/{device}", f.serveReach)
	routes.HandleFunc("GET /v1/offline", func(w http.ResponseWriter, _ *http.Request) { service.Reply(w, f.offlineReasons()) })
	d.SetStatus(func() string {
		now, _ := f.current()
		return fmt.Sprintf("Clients online: %d of %d", len(now.online), len(now.registry.Machines))
	})
	return d.Serve(ctx, routes, f.problem)
}

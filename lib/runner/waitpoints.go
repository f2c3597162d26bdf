package runner

import "net/http"

func (r *runner) openWaitpoints() error          { return nil }
func (r *runner) routeWaitpoints(*http.ServeMux) {}

package codex

import (
	"cmp"
	"net/http"

	"cortex/lib/api"
)

func (e turnError) String() string {
	if e.AdditionalDetails == "" {
		return cmp.Or(e.Message, "Codex gave no reason")
	}
	return e.Message + ": " + e.AdditionalDetails
}

func (e turnError) explain(refusedHint string) *api.Error {
	failure := &api.Error{Code: e.code(), Message: e.String()}
	if failure.Code == api.CodeNoLogin {
		failure.Hint = refusedHint
	}
	return failure
}

func (e turnError) code() string {
	switch decode[string](e.CodexErrorInfo) {
	case "unauthorized":
		return api.CodeNoLogin
	case "usageLimitExceeded", "rateLimitExceeded",
		"apiKeySpendLimitExceeded", "projectSpendLimitExceeded", "organizationSpendLimitExceeded":
		return api.CodeRateLimited
	case "serverOverloaded", "internalServerError":
		return api.CodeOutage
	}
	for kind, details := range decode[map[string]struct{ HTTPStatusCode int }](e.CodexErrorInfo) {
		switch status := details.HTTPStatusCode; {
		case status == http.StatusUnauthorized:
			return api.CodeNoLogin
		case status == http.StatusTooManyRequests:
			return api.CodeRateLimited
		case status >= http.StatusInternalServerError, status == 0 && kind != "activeTurnNotSteerable":
			return api.CodeOutage
		}
	}
	return ""
}

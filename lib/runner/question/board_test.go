package question_test

import (
	"testing"
	"testing/synctest"
	"time"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/runner/question"
	"cortex/lib/runner/session"
)

func TestExpiryIsNoApproval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := home.Dir(t.TempDir())
		sessions, err := session.Open(t.Context(), session.Config{Home: dir})
		if err != nil {
			t.Fatal(err)
		}
		defer sessions.Close()
		board := question.Open(dir, sessions)
		defer board.Close()

		began, yes := time.Now(), api.Response{Approve: new(true)}
		forged := api.Inquiry{ID: "q", Kind: api.InquiryApproval, Title: "Go?", Status: api.InquiryAnswered, Answer: &yes}
		q, err := board.Ask(t.Context(), forged)
		if err != nil || q.Status != api.InquiryExpired || q.Approved() || time.Since(began) != 30*time.Minute {
			t.Errorf("after %s: %+v, %v", time.Since(began), q, err)
		}
		if _, err := board.Answer(t.Context(), "q", yes); !api.HasCode(err, api.CodeAnswered) {
			t.Errorf("a late yes got %v", err)
		}
	})
}

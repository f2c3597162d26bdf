package question

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"cortex/lib/api"
)

const (
	maxItems   = 20
	maxOptions = 50
)

var validID = regexp.MustCompile(`^\w{1,40}$`)

func checkInquiry(q api.Inquiry) error {
	switch {
	case !validID.MatchString(q.ID):
		return bad("an id is 1 to 40 letters, digits or _")
	case len(fmt.Sprint(q.Items, q.Title, q.Detail, q.Level, q.Device)) > api.MaxPromptSize:
		return bad("the question is larger than %d MiB", api.MaxPromptSize>>20)
	case q.Kind == api.InquiryPlan, q.Kind == api.InquiryApproval:
		if blank(q.Title) || len(q.Items) > 0 {
			return bad("a plan or an approval has a title, and no questions")
		}
	case q.Kind != api.InquiryQuestions:
		return bad("the kinds are question, plan and approval")
	case len(q.Items) == 0 || len(q.Items) > maxItems:
		return bad("ask 1 to %d questions", maxItems)
	}
	for _, item := range q.Items {
		if blank(item.Question) || len(item.Options) > maxOptions || slices.ContainsFunc(item.Options, func(o api.Option) bool { return blank(o.Label) }) {
			return bad("each question needs a text, and takes up to %d options, each with a label", maxOptions)
		}
	}
	return nil
}

func checkAnswer(q api.Inquiry, answer api.Response) error {
	switch {
	case len(fmt.Sprint(answer.Values, answer.Comment)) > api.MaxPromptSize/2:
		return bad("the answer is larger than %d KiB", api.MaxPromptSize>>11)
	case q.Kind != api.InquiryQuestions && answer.Approve == nil:
		return bad("answer yes or no")
	case len(answer.Values) != len(q.Items):
		return bad("%d answers were given to %d questions", len(answer.Values), len(q.Items))
	case slices.ContainsFunc(answer.Values, blank):
		return bad("an empty answer is none; the question stays open")
	}
	return nil
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

func bad(format string, args ...any) error {
	return &api.Error{Status: http.StatusBadRequest, Code: api.CodeBadPrompt, Message: fmt.Sprintf(format, args...)}
}

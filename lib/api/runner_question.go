package api

import (
	"context"
	"net/http"
	"time"
)

// An InquiryKind says what is asked of the user.
type InquiryKind string

// A plan and an approval are answered with yes or no.
const (
	InquiryQuestions InquiryKind = "question"
	InquiryPlan      InquiryKind = "plan"
	InquiryApproval  InquiryKind = "approval" // of a command or write on a device
)

// An InquiryStatus says what has become of an inquiry.
type InquiryStatus string

// Only an answer can approve.
const (
	InquiryOpen      InquiryStatus = "open"
	InquiryAnswered  InquiryStatus = "answered"
	InquiryExpired   InquiryStatus = "expired"
	InquiryWithdrawn InquiryStatus = "withdrawn" // whoever asked is gone
)

// Codes of the errors in answering.
const (
	CodeNoInquiry = "no-question"
	CodeAnswered  = "answered" // already, or it has expired
)

// An Inquiry is something that an agent asks the user. Any frontend may answer it, once.
type Inquiry struct {
	ID      string      `json:"id"` // chosen by the asker, which makes asking safe to repeat
	Session string      `json:"session,omitempty"`
	Kind    InquiryKind `json:"kind"`
	Items   []Item      `json:"questions,omitempty"`
	Level   string      `json:"level,omitempty"`  // info, warning or error
	Title   string      `json:"title,omitempty"`  // of a plan or an approval
	Detail  string      `json:"detail,omitempty"` // the plan, or the command or change
	Device  string      `json:"device,omitempty"`
	// Later says that the agent does not wait. The answer reaches it as a prompt.
	Later bool `json:"later,omitempty"`

	Status    InquiryStatus `json:"status"`
	AskedAt   time.Time     `json:"askedAt"`
	ExpiresAt time.Time     `json:"expiresAt"`
	Answer    *Response     `json:"answer,omitempty"`
}

// An Item is one question. The user may pick from its options, or write something else.
type Item struct {
	Question    string   `json:"question"`
	Header      string   `json:"header,omitempty"`
	Options     []Option `json:"options,omitempty"`
	MultiSelect bool     `json:"multiSelect,omitempty"`
}

// An Option is a suggested answer.
type Option struct {
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
}

// A Response has Values for questions, and Approve for the other kinds.
type Response struct {
	Values  []string `json:"values,omitempty"` // one for each item
	Approve *bool    `json:"approve,omitempty"`
	Comment string   `json:"comment,omitempty"`
}

// Approved reports whether a person has said yes.
func (q Inquiry) Approved() bool {
	return q.Status == InquiryAnswered && q.Answer != nil && q.Answer.Approve != nil && *q.Answer.Approve
}

// Subject says in a line what is asked.
func (q Inquiry) Subject() string {
	if len(q.Items) > 0 {
		return q.Items[0].Question
	}
	return q.Title
}

// Outcome tells a model what has come of an inquiry.
func (q Inquiry) Outcome() string {
	switch {
	case q.Status == InquiryOpen:
		return "The user has been asked. Go on with other work or end your turn; the answer will come as a message."
	case q.Status == InquiryExpired:
		return "Nobody answered in time. That is no approval: do not go ahead as if it were."
	case q.Answer == nil:
		return "The question was withdrawn unanswered. That is no approval."
	}
	text := "The user said no."
	if q.Approved() {
		text = "The user said yes."
	} else if q.Kind == InquiryQuestions {
		text = "The user answered:"
		for i, value := range q.Answer.Values {
			text += "\nQ: " + q.Items[i].Question + "\nA: " + value
		}
	}
	if q.Answer.Comment != "" {
		text += "\nTheir comment: " + q.Answer.Comment
	}
	return text
}

// Inquire asks the user, and unless q.Later waits for the outcome. The end of ctx withdraws the inquiry.
func (r *Runner) Inquire(ctx context.Context, q Inquiry) (Inquiry, error) {
	return call[Inquiry](ctx, r.client, http.MethodPost, "/v1/questions", q)
}

// Inquiries lists those that are open, oldest first.
func (r *Runner) Inquiries(ctx context.Context) ([]Inquiry, error) {
	return call[[]Inquiry](ctx, r.client, http.MethodGet, "/v1/questions", nil)
}

// Inquiry returns one that is open, or has lately been closed.
func (r *Runner) Inquiry(ctx context.Context, id string) (Inquiry, error) {
	return call[Inquiry](ctx, r.client, http.MethodGet, "/v1/questions/"+segment(id), nil)
}

// Answer answers an inquiry. The same answer again changes nothing; another one is refused.
func (r *Runner) Answer(ctx context.Context, id string, answer Response) (Inquiry, error) {
	return call[Inquiry](ctx, r.client, http.MethodPost, "/v1/questions/"+segment(id)+"/answer", answer)
}

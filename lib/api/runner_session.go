package api

import "time"

// Limits on what a session accepts.
const (
	MaxPromptSize = 1 << 20
	MaxKeySize    = 200
)

// Codes of the runner's errors.
const (
	CodeNoSession = "no-session"
	CodeBadPrompt = "bad-prompt"
	CodeKeyReused = "key-reused"
	CodeNoEngine  = "no-engine"
	CodeNoLogin   = "no-login"
)

// Settings say which engine runs a turn, and where.
type Settings struct {
	Backend  string `json:"backend,omitempty"`
	Model    string `json:"model,omitempty"`
	Thinking string `json:"thinking,omitempty"`
	Cwd      string `json:"cwd,omitempty"` // on the hub
}

// Input is what one turn is asked to do. A setting left empty stays as the session has it.
type Input struct {
	Text string `json:"text"`
	Settings
}

// A Prompt is the body of POST /v1/prompts.
type Prompt struct {
	// Session is empty to start one. Its id then follows from Key, which must be unique on the hub.
	Session string `json:"session,omitempty"`
	// Key makes the request safe to repeat: a session takes each key once.
	Key string `json:"key"`
	Input
}

// A Receipt says that a prompt is on disk.
type Receipt struct {
	Session   string `json:"session"`
	Turn      int    `json:"turn"`
	Seq       int    `json:"seq"`                 // of the turn's first event
	Ahead     int    `json:"ahead,omitempty"`     // turns that it waits for
	Duplicate bool   `json:"duplicate,omitempty"` // the key had been taken before
}

// A SessionState says whether a session has work.
type SessionState string

// The states of a session.
const (
	SessionIdle    SessionState = "idle"
	SessionRunning SessionState = "running" // a turn is running, or about to
)

// A Session is one conversation with an agent, with the settings of its latest prompt.
type Session struct {
	ID    string       `json:"id"`
	Title string       `json:"title"`
	State SessionState `json:"state"`
	Settings
	Turns      int        `json:"turns"`
	Queued     int        `json:"queued"`
	LastStatus TurnStatus `json:"lastStatus,omitempty"`
	LastSeq    int        `json:"lastSeq"`
	CreatedAt  time.Time  `json:"createdAt"`
	UpdatedAt  time.Time  `json:"updatedAt"`
}

// A StopRequest is the body of POST /v1/sessions/{id}/stop.
type StopRequest struct {
	Turn int `json:"turn,omitempty"` // only this turn; otherwise every turn, and the engine
}

// Stopped lists the turns that a stop ended in one session.
type Stopped struct {
	ID    string `json:"id"`
	Turns []int  `json:"turns"`
}

// A LoginCommand is an engine's own login, to be run on the user's terminal.
type LoginCommand struct {
	Argv []string `json:"argv"`
	Env  []string `json:"env"`  // to add to an environment without credentials
	Note string   `json:"note"` // to show first
}

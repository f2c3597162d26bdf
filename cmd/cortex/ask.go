package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/peterbourgon/ff/v3/ffcli"
	"golang.org/x/term"

	"cortex/lib/api"
)

const (
	statusCtrlC = 130
	// modelPatience is how long the model may be silent before the user is told.
	modelPatience = 30 * time.Second
)

func askCommand(runner *api.Runner) *ffcli.Command {
	var prompt api.Prompt
	flags := newFlags("ask")
	flags.StringVar(&prompt.Session, "session", "", "carry on the session with this `id`, with its settings")
	flags.StringVar(&prompt.Backend, "backend", "", "the `engine` to run (default claude)")
	flags.StringVar(&prompt.Model, "model", "", "the `model`: an alias such as sonnet, or a full name")
	flags.StringVar(&prompt.Thinking, "thinking", "", "the thinking `level`: off, low, medium, high, xhigh or max")
	flags.StringVar(&prompt.Cwd, "cwd", "", "the agent's working `directory` on the hub (default: one of the session's own)")
	flags.StringVar(&prompt.Key, "key", "", "a repeat with this `key` prints the first answer and runs nothing")
	asJSON := flags.Bool("json", false, "print the turn's events as JSON Lines")
	return &ffcli.Command{
		Name:       "ask",
		ShortUsage: "cortex ask [FLAGS] PROMPT",
		ShortHelp:  "give an agent a task, and print its answer",
		LongHelp: "The answer goes to stdout, tool activity and the session's id to stderr. A PROMPT of - is read from stdin.\n" +
			"Ctrl-C stops the turn; if this command ends in any other way, the turn goes on.",
		FlagSet: flags,
		Exec: func(ctx context.Context, args []string) error {
			words, err := operands(flags, args)
			if err != nil {
				return err
			}
			if prompt.Text, err = readPrompt(words); err != nil {
				return err
			}
			if prompt.Cwd != "" {
				if prompt.Cwd, err = filepath.Abs(prompt.Cwd); err != nil {
					return err
				}
			}
			if prompt.Key == "" {
				prompt.Key = uuid.NewString()
			}
			return ask(ctx, runner, prompt, *asJSON)
		},
	}
}

func readPrompt(words []string) (string, error) {
	text := strings.Join(words, " ")
	if text == "-" {
		input, err := io.ReadAll(io.LimitReader(os.Stdin, api.MaxPromptSize+1))
		if err != nil {
			return "", fmt.Errorf("read the prompt: %w", err)
		}
		text = string(input)
	}
	switch {
	case len(text) > api.MaxPromptSize:
		return "", usagef("the prompt is larger than %d MiB; put it in a file, and ask the agent to read that", api.MaxPromptSize>>20)
	case !utf8.ValidString(text):
		return "", usagef("the prompt is not UTF-8 text")
	case strings.TrimSpace(text) == "":
		return "", usagef("the prompt is empty; try: cortex ask \"find what fills the disk on hub\"")
	}
	return text, nil
}

func ask(ctx context.Context, runner *api.Runner, prompt api.Prompt, asJSON bool) error {
	untilCtrlC, release := signal.NotifyContext(ctx, os.Interrupt)
	defer release()
	context.AfterFunc(untilCtrlC, release) // a second Ctrl-C ends the program

	// Ctrl-C does not cut this short: it takes the receipt to stop the turn.
	receipt, err := runner.Submit(ctx, prompt)
	if api.HasCode(err, api.CodeBadPrompt) {
		return &exitError{status: statusUsage, cause: err}
	} else if err != nil {
		return err
	}
	say("session %s", receipt.Session)
	if receipt.Ahead > 0 {
		say("queued behind %s", countTurns(receipt.Ahead))
	}

	end, err := followTurn(untilCtrlC, runner, receipt, asJSON)
	switch {
	case err == nil:
		return finishTurn(end, asJSON)
	case untilCtrlC.Err() == nil:
		say("the turn is not lost: `cortex events --follow --session %s` shows how it goes", receipt.Session)
		return err
	}
	if _, err := runner.StopTurn(ctx, receipt.Session, receipt.Turn); err != nil {
		return fmt.Errorf("stop the turn: %w", err)
	}
	return &exitError{status: statusCtrlC, cause: errTurnStopped}
}

var errTurnStopped = errors.New("the turn was stopped")

// followTurn shows a turn's events as they come, and returns its end.
func followTurn(ctx context.Context, runner *api.Runner, receipt api.Receipt, asJSON bool) (api.Event, error) {
	silence := time.AfterFunc(modelPatience, func() { say("still waiting for the model; Ctrl-C stops the turn") })
	defer silence.Stop()
	var progress turnProgress
	for e, err := range runner.Follow(ctx, receipt.Session, receipt.Seq-1) {
		if err != nil {
			return e, err
		}
		if e.Turn != receipt.Turn {
			continue
		}
		if asJSON {
			if err := printJSON(e); err != nil {
				return e, err
			}
		} else {
			progress.show(e)
		}
		switch {
		case e.Type == api.EventEnd:
			return e, nil
		case e.Type == api.EventToolCall, e.Type == api.EventPrompt && receipt.Ahead > 0:
			silence.Stop() // the wait is not for the model
		default:
			silence.Reset(modelPatience)
		}
	}
	return api.Event{}, errors.New("the runner stopped sending events")
}

// turnProgress shows on stderr what leads up to the answer.
type turnProgress struct {
	remark string // the model's latest text, held back because it may be the answer
}

func (p *turnProgress) show(e api.Event) {
	switch {
	case e.Type == api.EventText && e.Parent == "":
		p.flush()
		p.remark = e.Text
	case e.Type == api.EventToolCall, e.Type == api.EventToolResult && e.Tool.Failed:
		p.flush()
		fmt.Fprintf(os.Stderr, "  %s\n", summarizeEvent(e))
	case e.Type == api.EventNotice:
		say("%s", e.Text)
	case e.Type == api.EventEnd && !strings.Contains(e.Text, strings.TrimSpace(p.remark)):
		p.flush()
	}
}

func (p *turnProgress) flush() {
	if p.remark != "" {
		fmt.Fprintln(os.Stderr, printable(strings.TrimSpace(p.remark), "\n\t"))
	}
	p.remark = ""
}

func finishTurn(end api.Event, asJSON bool) error {
	switch {
	case end.Error != nil && end.Status == api.TurnInterrupted:
		return fmt.Errorf("the turn was interrupted: %w", end.Error)
	case end.Error != nil:
		return end.Error
	case end.Status != api.TurnCompleted:
		return errTurnStopped
	case asJSON || end.Text == "":
		return nil
	}
	answer := strings.TrimSuffix(end.Text, "\n")
	if term.IsTerminal(int(os.Stdout.Fd())) {
		answer = printable(answer, "\n\t")
	}
	_, err := fmt.Println(answer)
	return err
}

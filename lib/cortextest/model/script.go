package model

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Script says how the model behaves. It is written like this:
//
//	# The first rule whose words occur in the newest prompt applies.
//	on fix the typo
//		say Let me look.
//		call remote_read {"device": "lab", "file_path": "/etc/motd"}
//		say Fixed.
//	on take your time
//		hang
//	on anything else
//		fail 529
//
// A reply runs up to a call, or to the rule's end. `say` takes a line of text or a quoted Go string.
// A tool may be named without its server, and `shell COMMAND` calls the engine's own shell. `hang` never
// answers, `hold NAME` keeps a reply open after its text until Release(NAME), `fail` answers with an
// HTTP status, and `context N` reports N input tokens. Where no rule applies the model says "heard: PROMPT".
// `trail NAME` is `hold` within the last text, which an engine then has only as a draft.
//
// A reply depends only on the request, so sessions may share a script, and retries change nothing.
type Script []rule

type rule struct {
	words   string
	replies []reply
}

type reply struct {
	texts  []string
	tool   string
	input  string
	shell  string
	hang   bool
	hold   string
	trail  bool
	status int
	tokens int
}

// Parse reads a script.
func Parse(text string) (Script, error) {
	var script Script
	for number, line := range strings.Split(text, "\n") {
		var err error
		switch verb, rest, _ := strings.Cut(strings.TrimSpace(line), " "); {
		case verb == "" || verb[0] == '#':
		case verb == "on":
			script = append(script, rule{words: rest, replies: []reply{{}}})
		case len(script) == 0:
			err = fmt.Errorf("%q comes before the first rule", verb)
		default:
			err = script[len(script)-1].add(verb, rest)
		}
		if err != nil {
			return nil, fmt.Errorf("model script: line %d: %w", number+1, err)
		}
	}
	return script, nil
}

func (r *rule) add(verb, rest string) (err error) {
	last := &r.replies[len(r.replies)-1]
	switch verb {
	case "say":
		if strings.HasPrefix(rest, `"`) {
			rest, err = strconv.Unquote(rest)
		}
		last.texts = append(last.texts, rest)
	case "call":
		last.tool, last.input, _ = strings.Cut(rest, " ")
		if !json.Valid([]byte(last.input)) {
			return fmt.Errorf("the input of %s is not JSON", last.tool)
		}
		r.replies = append(r.replies, reply{})
	case "shell":
		last.shell = rest
		r.replies = append(r.replies, reply{})
	case "hold", "trail":
		last.hold, last.trail = rest, verb == "trail"
	case "context":
		last.tokens, err = strconv.Atoi(rest)
	case "hang":
		last.hang = true
	case "fail":
		last.status, err = strconv.Atoi(rest)
	default:
		err = fmt.Errorf("unknown step %q", verb)
	}
	return err
}

// quotedPrompt is how a prompt repeats one that was cut short. Its rule has had its turn.
var quotedPrompt = regexp.MustCompile(`may not have seen it\.]\n.*`)

func (s Script) replyTo(request Request) reply {
	prompt := quotedPrompt.ReplaceAllString(request.Prompt, "")
	i := slices.IndexFunc(s, func(r rule) bool { return strings.Contains(prompt, r.words) })
	if i < 0 {
		return reply{texts: []string{"heard: " + request.Prompt}}
	}
	replies := s[i].replies
	return replies[min(len(request.Results), len(replies)-1)]
}

package main

import (
	"fmt"
	"regexp"
	"strings"
)

// A page is the manual of one binary.
type page struct {
	root          command
	purpose       string
	more          []byte // sections in roff
	others        []string
	version, date string

	out strings.Builder
}

func (p *page) roff() string {
	p.printf(".TH %s 1 %s \"Cortex %s\" \"Cortex Manual\"", strings.ToUpper(p.root.name), p.date, p.version)
	p.printf(".nh\n.ad l") // a flag that is split or padded cannot be searched for
	p.printf(".SH NAME\n%s \\- %s", p.root.name, escape(p.purpose))
	p.printf(".SH SYNOPSIS\n\\fB%s\\fR", escape(p.root.usage))
	p.printf(".SH DESCRIPTION\n%s", sentence(p.purpose))
	p.paragraphs(p.root.details)
	if len(p.root.flags) > 0 {
		p.printf(".SH OPTIONS")
		p.options(p.root.flags)
	}
	if len(p.root.subcommands) > 0 {
		p.printf(".SH COMMANDS")
		p.commands(p.root.subcommands)
	}
	p.out.Write(p.more)
	p.printf(".SH SEE ALSO")
	for _, name := range p.others {
		if name != p.root.name {
			p.printf(".BR %s (1),", escape(name))
		}
	}
	p.printf("and the pages in\n.IR share/doc/cortex/ .")
	return p.out.String()
}

func (p *page) printf(format string, args ...any) { fmt.Fprintf(&p.out, format+"\n", args...) }

func (p *page) commands(list []command) {
	for _, c := range list {
		p.printf(".SS %s\n\\fB%s\\fR", escape(c.name), escape(c.usage))
		if c.summary != "" {
			p.printf(".PP\n%s", sentence(c.summary))
		}
		p.paragraphs(c.details)
		p.options(c.flags)
		p.commands(c.subcommands)
	}
}

// paragraphs sets an indented line as an example.
func (p *page) paragraphs(lines []string) {
	fresh := true
	for _, line := range lines {
		switch {
		case line == "":
			fresh = true
		case line[0] == ' ':
			p.printf(".IP\n.B %s", escape(strings.TrimSpace(line)))
			fresh = true
		case fresh:
			p.printf(".PP\n%s", prose(line))
			fresh = false
		default:
			p.printf("%s", prose(line))
		}
	}
}

func (p *page) options(flags []option) {
	for _, f := range flags {
		name := `\fB` + escape("--"[:min(len(f.name), 2)]+f.name) + `\fR`
		switch {
		case f.value == "" || f.value[0] == '=': // a switch
		case strings.ContainsAny(f.value, "0123456789"): // ffcli shows a default in place of the value's name
			name += ` \fIvalue\fR`
			if strings.Trim(f.value, "0s") != "" {
				f.help += " (default " + f.value + ")"
			}
		default:
			name += ` \fI` + escape(f.value) + `\fR`
		}
		p.printf(".TP\n%s\n%s", name, prose(f.help))
	}
}

// escape keeps text as it would be typed, and keeps it from being read as a request.
func escape(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "~", `\(ti`).Replace(text)
}

var quoted = regexp.MustCompile("`([^`]+)`")

// prose also sets what is in backquotes in bold.
func prose(text string) string { return quoted.ReplaceAllString(escape(text), `\fB$1\fR`) }

func sentence(text string) string { return prose(strings.ToUpper(text[:1]) + text[1:] + ".") }

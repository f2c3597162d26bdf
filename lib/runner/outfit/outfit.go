// Package outfit gathers what every engine is given: instructions, skills, MCP servers and limits.
package outfit

import (
	"cmp"
	_ "embed"
	"errors"
	"io/fs"
	"maps"
	"regexp"
	"slices"

	"github.com/tailscale/hujson"

	"cortex/lib/api"
	"cortex/lib/home"
	"cortex/lib/runner/engine"
	"cortex/lib/runner/live"
)

//go:embed instructions.md
var ownInstructions string

// An Outfitter reads config/ anew whenever it changes.
type Outfitter struct {
	dir          home.Dir
	settings     *live.File[home.Settings]
	instructions *live.File[string]
	servers      *live.File[map[string]engine.MCPServer]
}

// New installs Cortex's own skills.
func New(dir home.Dir, settings *live.File[home.Settings]) (*Outfitter, error) {
	instructions, servers := dir.Config("instructions.md"), dir.Config("mcp.json")
	return &Outfitter{
		dir:          dir,
		settings:     settings,
		instructions: live.New(dir, instructions, func() (string, error) { return readInstructions(instructions) }),
		servers:      live.New(dir, servers, func() (map[string]engine.MCPServer, error) { return readServers(servers) }),
	}, installPlugins(dir)
}

// Problem says what is wrong with its files.
func (o *Outfitter) Problem() error {
	return errors.Join(o.instructions.Problem(), o.servers.Problem())
}

// Identity describes the engine that a session needs now.
func (o *Outfitter) Identity(session string, choice api.Settings) (engine.Identity, error) {
	settings, errSettings := o.settings.Get()
	instructions, errInstructions := o.instructions.Get()
	servers, errServers := o.servers.Get()
	identity := engine.Identity{
		Settings:         choice,
		Instructions:     ownInstructions + instructions,
		Plugins:          plugins(o.dir),
		MaxContextTokens: *cmp.Or(settings.MaxContextTokens, new(0)),
		CompactReserve:   settings.CompactReserve,
		Servers: map[string]engine.MCPServer{engine.CoreTools: {
			Command: home.Sibling("cortex-mcp"),
			Args:    []string{"--session", session},
			Env:     map[string]string{"CORTEX_HOME": string(o.dir)},
		}},
	}
	maps.Copy(identity.Servers, servers)
	identity.Edition = skillsStamp(identity.Plugins) + home.Stamp(o.dir.Config(".env"))
	return identity, cmp.Or(errSettings, errInstructions, errServers)
}

func readInstructions(path string) (string, error) {
	text, err := home.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return "\n" + string(text), err
}

// serverName is what all engines take as part of a tool's name.
var serverName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,40}$`)

func readServers(path string) (map[string]engine.MCPServer, error) {
	var file struct {
		Servers map[string]engine.MCPServer `json:"mcpServers"`
	}
	doc, err := home.ReadOptional(path)
	if err == nil {
		err = doc.Decode(doc.Root, &file)
	}
	if err != nil {
		return nil, err
	}
	if file.Servers == nil && len(doc.Root.Value.(*hujson.Object).Members) > 0 {
		return nil, doc.ErrorAt("", `the servers belong under "mcpServers"`)
	}
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		switch server, at := file.Servers[name], "/mcpServers/"+name; {
		case !serverName.MatchString(name) || name == engine.CoreTools:
			return nil, doc.ErrorAt(at, "a server cannot be named %q; use up to 40 letters, digits, _ and -", name)
		case (server.Command == "") == (server.URL == ""):
			return nil, doc.ErrorAt(at, `the server %q needs either "command" or "url"`, name)
		}
	}
	return file.Servers, nil
}

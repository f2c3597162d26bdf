package workspace

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"cortex/client/dial"
	"cortex/client/workspace/confined"
	"cortex/lib/home"
	"cortex/lib/wire"
)

const maxToolchains = 16

// PairOptions are the arguments of `cortex-client pair`.
type PairOptions struct {
	URL, KeyPin, Code, Name string
	Roots, Toolchains       []string
}

// Pair trades a code for a pairing, which replaces any that this home has.
func Pair(ctx context.Context, dir home.Dir, o PairOptions) (Status, error) {
	hub, err := wire.ParseHubURL(o.URL)
	if err != nil {
		return Status{}, err
	}
	if o.KeyPin != "" {
		hub.Scheme = "https"
	}
	release, err := claim(dir)
	if err != nil {
		return Status{}, err
	}
	defer release()
	hostname, _ := os.Hostname() // Validate refuses an empty name
	s := state{Pairing: Pairing{Name: cmp.Or(o.Name, hostname), Hub: hub.String(), KeyPin: o.KeyPin, Granted: fileTools | wire.WorkspaceExec}}
	if err := s.approve(dir, o); err != nil {
		return Status{}, err
	}
	var status Status
	if s.Granted, _, err = s.probe(ctx, dir); err != nil {
		status.NoCommands = err.Error()
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return Status{}, err
	}

	req := wire.PairRequest{Code: o.Code, Name: s.Name, Platform: platform(), PublicKey: public, Capabilities: s.Granted}
	for _, root := range s.Roots {
		req.Roots = append(req.Roots, root.Root)
	}
	if old, err := load(dir); err == nil && old.Hub == s.Hub && old.KeyPin == s.KeyPin {
		req.Replaces = old.Bearer
	}
	if err := req.Validate(); err != nil {
		return Status{}, err
	}
	if err := checkRoom(dir); err != nil {
		return Status{}, fmt.Errorf("cannot save a pairing, so the code has not been used: %w", err)
	}
	reply, err := post(ctx, hub, s.KeyPin, req)
	if err != nil {
		return Status{}, err
	}
	s.ID, s.Bearer, s.HubKey, s.Seed = reply.ID, reply.Bearer, reply.HubKey, private.Seed()
	if err := s.save(dir); err != nil {
		return Status{}, fmt.Errorf("cannot save the pairing, so revoke %q on the hub and pair again: %w", s.Name, err)
	}
	_ = os.RemoveAll(cachePath(dir)) // that of the old roots, which nothing uses now
	status.Pairing, status.Capabilities = s.Pairing, s.Granted
	return status, nil
}

func platform() string {
	if runtime.GOOS == "windows" {
		return wire.PlatformWindows
	}
	return runtime.GOOS
}

// approve pins the folders. No two may overlap, nor any with the home: a root could then change a toolchain
// or another root during its scan, and a command could read the keys.
func (p *Pairing) approve(dir home.Dir, o PairOptions) error {
	if len(o.Toolchains) > maxToolchains {
		return fmt.Errorf("there can be at most %d toolchains", maxToolchains)
	}
	secrets, err := confined.Pin(string(dir))
	if err != nil {
		return err
	}
	var approved []confined.Folder
	for _, path := range slices.Concat(o.Roots, o.Toolchains) {
		folder, err := confined.Pin(path)
		if err != nil {
			return err
		}
		if folder.Overlaps(secrets) {
			return fmt.Errorf("%s overlaps %s, which holds this computer's keys; name a project's own folder", folder.Path, secrets.Path)
		}
		if i := slices.IndexFunc(approved, folder.Overlaps); i >= 0 {
			return fmt.Errorf("%s overlaps %s; roots and toolchains must lie apart", folder.Path, approved[i].Path)
		}
		approved = append(approved, folder)
	}
	for _, folder := range approved[:len(o.Roots)] {
		p.Roots = append(p.Roots, Root{wire.Root{ID: "r_" + strings.ToLower(rand.Text()[:10]), Label: p.newLabel(folder.Path)}, folder})
	}
	p.Toolchains = approved[len(o.Roots):]
	return nil
}

// newLabel is a folder's last name, made fit to show and to tell it from the other roots.
func (p *Pairing) newLabel(path string) string {
	name := []rune(strings.Join(strings.FieldsFunc(filepath.Base(path), wire.UnfitForName), "-"))
	base := cmp.Or(strings.TrimSpace(string(name[:min(len(name), wire.MaxNameChars-4)])), "root")
	label := base
	for n := 2; slices.ContainsFunc(p.Roots, func(r Root) bool { return r.Label == label }); n++ {
		label = base + "-" + strconv.Itoa(n)
	}
	return label
}

func post(ctx context.Context, hub *url.URL, pin string, pair wire.PairRequest) (reply wire.PairReply, err error) {
	body, _ := json.Marshal(pair) // cannot fail
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, hub.JoinPath(wire.PairPath).String(), bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	req.Header.Set("Content-Type", "application/json")
	client := http.Client{
		Timeout:       dial.Limit,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: dial.Pinned(pin), DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // the code is for this address
	}
	resp, err := client.Do(req)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return reply, fmt.Errorf("%w; a hub with its own key needs --server-key, as in the command that `cortex workspace code` prints", err)
	} else if err != nil {
		return reply, err
	}
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(io.LimitReader(resp.Body, 8<<10))
	switch {
	case err != nil:
		return reply, err
	case resp.StatusCode != http.StatusCreated:
		return reply, explain(&dial.Refusal{Status: resp.StatusCode, Body: string(text)})
	case json.Unmarshal(text, &reply) != nil || len(reply.HubKey) != ed25519.PublicKeySize || reply.ID == "" || reply.Bearer == "":
		return reply, errors.New("the answer is not that of a Cortex hub")
	}
	return reply, nil
}

// explain words a refusal. What the other end wrote is quoted unless it is plain text.
func explain(refusal *dial.Refusal) error {
	var body struct{ Error, Hint string }
	if json.Unmarshal([]byte(refusal.Body), &body) != nil || body.Error == "" || strings.ContainsFunc(body.Error+body.Hint, unprintable) {
		return fmt.Errorf("HTTP %d %q; is that the address of the hub's device port?", refusal.Status, wire.Shorten(refusal.Body, 200))
	}
	return fmt.Errorf("the hub refuses (HTTP %d): %s", refusal.Status, strings.TrimSuffix(body.Error+"; "+body.Hint, "; "))
}

func unprintable(r rune) bool { return !strconv.IsPrint(r) }

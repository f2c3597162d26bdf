package sshd

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"cortex/lib/cortextest"
)

// A Key is a throwaway key pair, in Path and Path.pub.
type Key struct {
	Path   string
	Public ssh.PublicKey
}

// NewKey makes an Ed25519 key with no passphrase, unless ssh-keygen's flags say otherwise.
func NewKey(t testing.TB, flags ...string) Key {
	t.Helper()
	find(t)
	path := filepath.Join(cortextest.TempDir(t), "key")
	keygen(t, slices.Concat([]string{"-t", "ed25519", "-N", "", "-a", "1", "-f", path}, flags))
	line, err := os.ReadFile(path + ".pub")
	check(t, err)
	public, _, _, _, err := ssh.ParseAuthorizedKey(line)
	check(t, err)
	return Key{path, public}
}

// Line returns the public half as authorized_keys and known_hosts spell it.
func (k Key) Line() string { return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(k.Public))) }

// Certify signs another key, with ssh-keygen's flags, and returns the path of the certificate.
func (k Key) Certify(t testing.TB, subject Key, flags ...string) string {
	t.Helper()
	keygen(t, slices.Concat([]string{"-s", k.Path, "-I", "test"}, flags, []string{subject.Path + ".pub"}))
	return subject.Path + "-cert.pub"
}

func keygen(t testing.TB, args []string) {
	t.Helper()
	if output, err := exec.Command("ssh-keygen", args...).CombinedOutput(); err != nil {
		t.Fatalf("ssh-keygen: %v: %s", err, output)
	}
}

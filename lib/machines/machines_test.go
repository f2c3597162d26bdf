package machines

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"cortex/lib/home"
)

func withFile(t *testing.T, text string) home.Dir {
	dir := home.Dir(t.TempDir())
	if err := home.WriteFile(Path(dir), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

const sample = `{
  // the one with the big disk
  "训练": {"cortexPath": "~/work", "gpuCount": 1, "ssh": "me@box", "rack": "B2"},
  "hub": {"gpuCount": 0 /* none */, "cortexPath": "/srv", "spareShell": false,},
  "desk": {"cortexPath": "D:\\Projects", "gpuCount": 0, "win": true, "managed": false},
} // the end`

func TestEverySavedFormReadsTheSame(t *testing.T) {
	want := []Machine{
		{Name: "训练", Dir: "~/work", GPUCount: 1, SSH: "me@box", Managed: true, SpareShell: true},
		{Name: "hub", Dir: "/srv", Managed: true},
		{Name: "desk", Dir: `D:\Projects`, Windows: true, SpareShell: true},
	}
	windows := strings.ReplaceAll(sample, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for _, text := range []string{sample, windows, "\ufeff" + windows, utf16} {
		r, err := Load(withFile(t, text))
		if local, _ := r.Local(); err != nil || !slices.Equal(r.Machines, want) || local.Name != "hub" {
			t.Errorf("%.12q: %v, %+v", text, err, r.Machines)
		}
	}
}

func TestErrorsNameTheLineAndTheKey(t *testing.T) {
	const good = `"cortexPath": "/", "gpuCount": 0`
	for entry, want := range map[string]string{
		`"a": {"gpuCount": 0}`:                          `machine "a": "cortexPath" is required`,
		`"a": {"cortexPath": "/"}`:                      `machine "a": "gpuCount" is required`,
		`"a": {"cortexPath": "work", "gpuCount": 0}`:    `must be absolute`,
		`"a": {"cortexPath": "D:\temp", "gpuCount": 0}`: `each backslash is written twice`,
		`"a": {"cortexPath": "/", "gpuCount": 1.5}`:     `"gpuCount" must be a whole number`,
		`"a": {` + good + `, "win": "yes"}`:             `"win" must be true or false`,
		`"a": {` + good + `, "clientConnection": "x"}`:  `"direct" or "ssh-reverse"`,
		`"a": {` + good + `, "clientReversePort": 80}`:  `needs "clientConnection"`,
		`"a": "/srv"`:           `must be an object`,
		`"a,b": {` + good + `}`: `a name is letters`,
		`"all": {` + good + `}`: `not "all"`,
		`"hub": {` + good + `}`: `used twice`,
		`"a": {"cortexPath" 0}`: `invalid character`,
	} {
		_, err := Load(withFile(t, "{\n\"hub\": {"+good+"},\n"+entry+"\n}"))
		for _, part := range []string{"machines.json", "line 3", want} {
			if !strings.Contains(fmt.Sprint(err), part) {
				t.Errorf("%s: %v lacks %q", entry, err, part)
			}
		}
	}
}

func TestSetGPUCountsChangesOnlyTheCounts(t *testing.T) {
	dir := withFile(t, sample)
	if err := SetGPUCounts(dir, map[string]int{"hub": 8, "gone": 1}); err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(Path(dir))
	if want := strings.Replace(sample, "0 /* none */", "8 /* none */", 1) + "\n"; string(got) != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestOnlyTheHubIsLocal(t *testing.T) {
	const plain = `{"cortexPath": "/", "gpuCount": 0}`
	for text, want := range map[string]string{
		`{"desk": ` + plain + `, "hub": ` + plain + `}`:                                        "hub",
		`{"lab": ` + plain + `, "desk": ` + plain + `}`:                                        "lab",
		`{"hub": {"cortexPath": "/", "gpuCount": 0, "managed": false}, "desk": ` + plain + `}`: "",
	} {
		r, err := Load(withFile(t, text))
		if local, _ := r.Local(); err != nil || local.Name != want {
			t.Errorf("%s: %v, %q", text, err, local.Name)
		}
	}
}

func TestPutAndRemoveKeepTheRest(t *testing.T) {
	const hub = "{\n    \"hub\": {\"cortexPath\": \"/\", \"gpuCount\": 0}"
	dir := withFile(t, hub+"\n}\n")
	want := func(err error, text string) {
		t.Helper()
		if got, _ := os.ReadFile(Path(dir)); err != nil || string(got) != text {
			t.Fatalf("%v; got\n%s\nwant\n%s", err, got, text)
		}
	}
	want(Put(dir, "box", map[string]any{"ssh": "me@box", "win": nil}), hub+`,
    "box": {"cortexPath": "~", "gpuCount": 0, "ssh": "me@box"}`+"\n}\n")
	want(Remove(dir, "box"), hub+"\n}\n")

	dir = withFile(t, hub+", // this machine\n    \"box\": {}}\n")
	want(Remove(dir, "box"), hub+" // this machine\n}\n")
}

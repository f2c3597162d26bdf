package wire

// CapUpdate is announced by a client that runs from a current/ folder, and so can replace itself.
const CapUpdate = "update"

// ActionUpdate offers a client the binary on stdin. It ends once that is staged and has passed its
// check; the client then swaps when it has nothing under way.
const ActionUpdate = "update"

// UpdateParams describe that binary.
type UpdateParams struct {
	Hash string `json:"hash"` // SHA-256, in hex; the bundleHash that it will say hello with
	Size int64  `json:"size"`
}

// CodeBadBuild is the code of an update that arrived whole, but failed its check.
const CodeBadBuild = "bad-build"

package update

// keepParentDeathSignal does nothing: macOS has none.
func keepParentDeathSignal() (undo func()) { return func() {} }

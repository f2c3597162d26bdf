package update

import (
	"errors"
	"fmt"
	"os"

	"cortex/lib/home"
	"cortex/lib/run"
)

// Swap makes the staged binary the current one; Succeed must follow. After an error the running
// binary is still current. Either way nothing is staged any more.
func (in *Installation) Swap() error {
	select {
	case in.turn <- struct{}{}:
		defer func() { <-in.turn }()
	default:
		return errors.New("an offer is stuck in " + in.path(next))
	}
	hash := in.staged.Swap(nil)
	if hash == nil {
		return errors.New("nothing is staged")
	}
	// The hub's installer may have used the folder since, and what is there is then its own.
	if err := in.verify(*hash); err != nil {
		return fmt.Errorf("the staged binary has changed: %w", err)
	}
	defer func() { _ = os.RemoveAll(in.path(next)) }() // the next offer tries again
	in.trial.Lock()
	err := home.WriteFile(in.path(trialFile), []byte(*hash+"\n"), 0o600)
	if err == nil {
		err = in.rotate()
	}
	if err != nil {
		in.dropTrial()
		return err
	}
	home.SyncDir(in.path(current))
	return nil
}

// Succeed passes on to the binary that Swap installed. On Unix that takes over this process; on
// Windows this process must now exit. After an error the swap is undone, and the caller carries on.
func (in *Installation) Succeed(state run.Handover) error {
	path := in.path(handoverFile)
	err := writeHandover(path, state)
	if err == nil {
		err = startSuccessor(in.binary(current), append(os.Environ(), handoverVariable+"="+path))
	}
	if err == nil {
		return nil
	}
	_ = os.Remove(path) // of no use without the variable
	defer in.dropTrial()
	return errors.Join(err, in.restore())
}

// dropTrial ends a swap that came to nothing.
func (in *Installation) dropTrial() {
	in.trial.Unlock()
	in.EndTrial()
}

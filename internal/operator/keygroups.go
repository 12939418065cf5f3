package operator

import "github.com/mullion/mullion/statestore"

// A KeyCopier can take over groups from the tasks of another parallelism.
//
// Stored keys have no key group as their prefix, which would break the order that operators rely on, such as
// windows by their end. So only the operator knows where a group's key is in each of its collections, and it
// does the copying itself.
type KeyCopier interface {
	// CopyKeys is called on a new operator in the target task, once for each old task, before any input. It
	// copies all state of the groups whose key is selected: cells, views, timers and paused output. The key is
	// in its stored form, as a shuffle hashes it.
	//
	// From is the same step's region in a store that nobody writes, such as a snapshot. The target may commit
	// at each call of yield, which keeps memory bounded, but a target that is killed before the last copy is
	// committed must be dropped. CopyKeys emits nothing, and Resume must not be called until the last has returned.
	CopyKeys(from statestore.Region, selected func(key []byte) bool, yield func() error) error
}

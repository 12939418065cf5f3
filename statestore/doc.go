// Package statestore keeps a pipeline's state: values, lists, ordered maps and
// timers, in a write-back cache over Pebble.
//
// Users' functions meet only a Scope and the views in it. The rest is for the
// operators and the runtime, which owe the store this order:
//
//	Freeze    ends a commit interval and returns its Changeset
//	          (the caller commits that to the changelog, with the interval's output)
//	Commit    says that it is durable
//	Persist   writes what is committed to Pebble, with the changelog position
//
// Work goes on between these calls. Pebble holds only committed state and may
// lag by many commits. An entry that is created and deleted between two calls of
// Freeze never reaches the changelog, and between two of Persist never Pebble.
//
// Accessors return no errors. The first failure sticks to the Store, whose
// Freeze then refuses, so nothing computed from a failed read is committed.
//
// # Format, version 2
//
// A changelog record has an entry's key and value. The key is a region (a
// step), a tag (a collection), and the collection's own key. Region FF is
// reserved, and region 0 holds:
//
//	00 00                        the checkpoint: last arrival, last scope, the caller's bytes
//	00 01 scope                  a dropped scope that still has entries
//	00 02 key part               a part of a value of over 1 MiB
//	00 03 scope path name key    an entry of a view
//	00 04 ...                    a key of over 4 MiB that version 1 left; see version1.go
//
// A value starts with a byte that is twice its layout, plus 1 if it is in parts.
// Its bytes follow, or else its number of parts. The only layout is 0, and any
// other is refused. Numbers are written by record.AppendUint. Pebble's keys are:
//
//	't' task          the task's changelog position; task is 8 bytes, big-endian
//	't' task key      an entry
//	'v'               the format version
//
// Every entry of version 1 is valid as it stands.
package statestore

// Package statestore keeps a pipeline's state: values, lists, ordered maps and
// timers, in a write-back cache over Pebble.
//
// Users' functions meet only a Scope and the views in it. The rest is for the
// operators and the runtime, which owe the store this order:
//
//	Freeze    ends an epoch and returns its changes
//	          (the caller commits them to the changelog, with the epoch's output)
//	Commit    says that they are durable
//	Persist   writes what is committed to Pebble, with the changelog position
//
// Work goes on between these calls. Pebble holds only committed state and may
// lag by many epochs; an entry that is born and removed between two calls of
// Freeze never reaches the changelog, and between two of Persist never Pebble.
//
// Accessors return no errors. The first failure sticks to the Store, whose
// Freeze then refuses, so nothing computed from a failed read is committed.
//
// # Format, version 1
//
// A changelog record has an entry's key and value. The key is a region (a
// step), a tag (a collection), and the collection's own key. Region 0 holds:
//
//	00 00                        the checkpoint: last arrival, last scope, the caller's bytes
//	00 01 scope                  a dropped scope that still has entries
//	00 02 key part               a part of a value of over 1 MiB
//	00 03 scope path name key    an entry of a view
//
// A value is 00 and its bytes, or 01 and its number of parts. Numbers are
// written by record.AppendUint. Pebble's keys are:
//
//	't' task          the task's changelog position; task is 8 bytes, big-endian
//	't' task key      an entry
//	'v'               the format version
package statestore

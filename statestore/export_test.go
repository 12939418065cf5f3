package statestore

import "github.com/cockroachdb/pebble/v2"

// Pebble returns the database, for a test to fill it as another version did.
func (db *DB) Pebble() *pebble.DB { return db.pebble }

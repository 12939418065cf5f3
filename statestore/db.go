package statestore

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	formatVersion = 1
	versionKey    = "v"
	taskTag       = 't'
)

// ErrNewerFormat is the cause when a later release wrote the directory.
var ErrNewerFormat = errors.New("stored in a newer format than this binary reads")

var errCorrupt = errors.New("corrupt state")

// IsCorrupt reports whether err means that the stored bytes are damaged.
func IsCorrupt(err error) bool { return errors.Is(err, errCorrupt) || pebble.IsCorruptionError(err) }

// Options configure a DB.
type Options struct {
	// Memory is the budget in bytes for all caches and memtables.
	Memory int64
	// FS defaults to the operating system's.
	FS vfs.FS
	// Logger defaults to none.
	Logger *slog.Logger
	// Fatal is called, on any goroutine, when Pebble cannot go on, as on a
	// full disk. Unless the error IsCorrupt, it must not return. The default panics.
	Fatal func(error)
}

// A TaskID names the state of one task in a DB.
type TaskID uint64

func (id TaskID) prefix() []byte { return binary.BigEndian.AppendUint64([]byte{taskTag}, uint64(id)) }

// A Change is one changelog record. A nil Value is a tombstone.
type Change struct{ Key, Value []byte }

// A DB holds the state of a process's tasks. It is safe for concurrent use,
// but each task is used by one goroutine at a time.
type DB struct {
	pebble *pebble.DB
	// cacheBudget is shared by the open stores, which report what they use.
	cacheBudget       int64
	cacheUsed, stores atomic.Int64
	misses            atomic.Int64
}

// Open opens or creates the DB in dir.
func Open(dir string, o Options) (*DB, error) {
	store, err := pebble.Open(dir, pebbleOptions(o))
	if err != nil {
		return nil, err
	}
	// The rest of the budget is for Pebble, and headroom for the collector.
	db := &DB{pebble: store, cacheBudget: o.Memory * 45 / 100}
	if err := db.checkVersion(); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return db, nil
}

func pebbleOptions(o Options) *pebble.Options {
	log := pebbleLogger{logger: o.Logger, fatal: o.Fatal}
	if log.logger == nil {
		log.logger = slog.New(slog.DiscardHandler)
	}
	if log.fatal == nil {
		log.fatal = func(err error) { panic(err) }
	}
	fs := o.FS
	if fs == nil {
		fs = vfs.Default
	}
	memtable := min(max(o.Memory/16, 256<<10), 64<<20)
	options := &pebble.Options{
		// Told of a full disk, Pebble would retry for ever, or panic beyond recovery while it changes logs.
		FS:                 vfs.OnDiskFull(fs, func() { log.fatal(syscall.ENOSPC) }),
		Logger:             log,
		FormatMajorVersion: pebble.FormatTableFormatV6,
		// Memtables are charged to the block cache, so it must be the larger by far.
		CacheSize:                   max(o.Memory*35/100, 5*memtable),
		MemTableSize:                uint64(memtable),
		MemTableStopWritesThreshold: 3,
		L0CompactionThreshold:       4,
		L0StopWritesThreshold:       24,
		EventListener: &pebble.EventListener{
			// The read that met the damage returns it; the default would exit.
			DataCorruption:  func(pebble.DataCorruptionInfo) {},
			BackgroundError: log.background,
		},
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	return options
}

func (db *DB) checkVersion() error {
	stored, err := db.get([]byte(versionKey))
	if err != nil {
		return err
	}
	if stored == nil {
		return db.pebble.Set([]byte(versionKey), []byte(strconv.Itoa(formatVersion)), pebble.NoSync)
	}
	version, err := strconv.Atoi(string(stored))
	if err != nil {
		return fmt.Errorf("%w: format version %q", errCorrupt, stored)
	}
	if version > formatVersion {
		return fmt.Errorf("%w: version %d, not %d", ErrNewerFormat, version, formatVersion)
	}
	return nil
}

func (db *DB) get(key []byte) ([]byte, error) {
	value, closer, err := db.pebble.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return bytes.Clone(value), closer.Close()
}

// Close closes the DB. Its stores must be closed first.
func (db *DB) Close() error { return db.pebble.Close() }

// Usage returns the bytes that the DB takes on disk and in its stores' caches.
func (db *DB) Usage() (disk, cache int64) {
	return int64(db.pebble.Metrics().DiskSpaceUsage()), db.cacheUsed.Load()
}

// Reads count how often state was not at hand since the DB was opened.
type Reads struct {
	// Misses are the lookups and seeks that the stores' caches passed on to Pebble.
	Misses int64
	// BlockHits are the blocks that Pebble found in its own cache, and BlockMisses those that it read from files.
	BlockHits, BlockMisses int64
}

// Reads returns the counts so far.
func (db *DB) Reads() Reads {
	blocks := db.pebble.Metrics().BlockCache
	return Reads{Misses: db.misses.Load(), BlockHits: blocks.Hits, BlockMisses: blocks.Misses}
}

// Position returns the changelog position that Pebble's copy of a task has reached, or nil.
func (db *DB) Position(task TaskID) ([]byte, error) { return db.get(task.prefix()) }

// Restore applies changelog records to a task that has no open Store, atomically with their position.
func (db *DB) Restore(task TaskID, changes []Change, position []byte) error {
	changes, err := db.joinLongKeys(task, changes)
	if err != nil {
		return err
	}
	size := 0
	for _, change := range changes {
		size += len(change.Key) + len(change.Value) + 16
	}
	batch := db.pebble.NewBatchWithSize(size + len(position) + 64)
	prefix := task.prefix()
	key := bytes.Clone(prefix)
	for _, change := range changes {
		key = append(key[:len(prefix)], change.Key...)
		if change.Value == nil {
			err = batch.Delete(key, nil)
		} else {
			err = batch.Set(key, change.Value, nil)
		}
		if err != nil {
			return errors.Join(err, batch.Close())
		}
	}
	if err = batch.Set(prefix, position, nil); err == nil {
		// A crash loses a suffix of the batches, which the changelog still has.
		err = batch.Commit(pebble.NoSync)
	}
	return errors.Join(err, batch.Close())
}

// Drop deletes all that Pebble holds of a task that has no open Store.
func (db *DB) Drop(task TaskID) error {
	return db.pebble.Excise(context.Background(), pebble.KeyRange{Start: task.prefix(), End: (task + 1).prefix()})
}

// Tasks lists the tasks of which Pebble holds something.
func (db *DB) Tasks() ([]TaskID, error) {
	it, err := db.pebble.NewIter(&pebble.IterOptions{UpperBound: []byte{taskTag + 1}})
	if err != nil {
		return nil, err
	}
	var tasks []TaskID
	for next := TaskID(0); it.SeekGE(next.prefix()); {
		task := TaskID(binary.BigEndian.Uint64(it.Key()[1:]))
		tasks, next = append(tasks, task), task+1
	}
	return tasks, it.Close()
}

type pebbleLogger struct {
	logger *slog.Logger
	fatal  func(error)
}

func (l pebbleLogger) Infof(format string, args ...any) {
	l.logger.Debug("pebble", "message", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.logger.Error("pebble", "message", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Fatalf(format string, args ...any) { l.fatal(fmt.Errorf(format, args...)) }

// background ends the process on errors that Pebble would retry for ever while writes stall.
func (l pebbleLogger) background(err error) {
	if errors.Is(err, syscall.EDQUOT) || pebble.IsCorruptionError(err) {
		l.fatal(err)
	}
	l.logger.Error("pebble", "error", err)
}

package etcd

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
)

// verifyDatabase returns the index of the last raft entry that the database has.
func verifyDatabase(path string) (applied uint64, err error) {
	file, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && file.Size() == 0 {
		return 0, nil // etcd rebuilds it if the WAL is complete.
	}
	database, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true})
	if err != nil {
		return 0, err
	}
	err = database.View(func(tx *bolt.Tx) error {
		if tx.Size() > file.Size() {
			return fmt.Errorf("it is cut short, at %d of %d bytes", file.Size(), tx.Size())
		}
		if meta := tx.Bucket(schema.Meta.Name()); meta != nil {
			if index := meta.Get(schema.MetaConsistentIndexKeyName); index != nil {
				applied = binary.BigEndian.Uint64(index)
			}
		}
		return nil
	})
	return applied, errors.Join(err, database.Close())
}

// verifyWAL checks that the WAL goes on from where the database ends. etcd takes zeroes for the end of the WAL, and
// would then skip each new entry as one that it has applied.
func verifyWAL(dir string, applied uint64) error {
	if !wal.Exist(dir) {
		if applied > 0 {
			return errors.New("it is missing")
		}
		return nil
	}
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil {
		return err
	}
	if len(snapshots) == 0 {
		return errors.New("its beginning cannot be read")
	}
	start := snapshots[len(snapshots)-1]
	log, err := wal.OpenForRead(zap.NewNop(), dir, start)
	if err != nil {
		return err
	}
	_, _, entries, err := log.ReadAll()
	if err != nil {
		return err
	}
	first := start.GetIndex()
	last := first + uint64(len(entries))
	if applied < first || applied > last {
		return fmt.Errorf("it goes from entry %d to %d, but the database is at entry %d", first, last, applied)
	}
	return nil
}

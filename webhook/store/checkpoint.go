package store

import (
	"database/sql"
	"errors"
	"os"
	"time"
)

const (
	checkpointPause = 40 * time.Millisecond
	// checkpointPages is the least that is worth moving. A log that has all been moved starts over, at the cost of a sync.
	checkpointPages = 256
)

// checkpointer moves SQLite's log into the database file while calls go on. The writer's own checkpoint, for which
// every call waits, then has little left to do. That one also deals with any failure here.
type checkpointer struct {
	db      *sql.DB
	file    *os.File
	pending chan struct{}
	stopped chan struct{}
}

func startCheckpointer(path, source string) (*checkpointer, error) {
	db, err := sql.Open("sqlite", source)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	c := &checkpointer{db: db, file: file, pending: make(chan struct{}, 1), stopped: make(chan struct{})}
	go c.run()
	return c, nil
}

// committed says that the log has grown. It never blocks.
func (c *checkpointer) committed() {
	select {
	case c.pending <- struct{}{}:
	default:
	}
}

func (c *checkpointer) run() {
	defer close(c.stopped)
	for range c.pending {
		var busy, logged, moved int
		err := c.db.QueryRow("PRAGMA wal_checkpoint(NOOP)").Scan(&busy, &logged, &moved)
		if err == nil && logged-moved >= checkpointPages {
			_, _ = c.db.Exec("PRAGMA wal_checkpoint(PASSIVE)")
			_ = c.file.Sync() // SQLite does not sync a checkpoint that the writer has overtaken
		}
		time.Sleep(checkpointPause)
	}
}

// Close leaves the file open, since closing it drops the locks of every connection in the process.
func (c *checkpointer) Close() error {
	close(c.pending)
	<-c.stopped
	return c.db.Close()
}

package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/pressly/goose/v3"
)

// database is all that differs between SQLite and PostgreSQL.
type database struct {
	// shared is set where other processes write too, so that locks are needed and connections can break.
	shared bool
	begin  string
	writes *sql.DB
	// readers is nil in memory, where the writer's connection is the only one.
	readers *statements
	// committed, if set, is told of each commit.
	committed func()
	closers   []io.Closer
}

func (d *database) close() error {
	var errs []error
	for _, closer := range d.closers {
		errs = append(errs, closer.Close())
	}
	return errors.Join(errs...)
}

//go:embed migrations/*.sql
var migrations embed.FS

// migrate applies the missing migrations, in the order of their names, leaving out a phrase of the other dialect.
func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, foreign string) error {
	files, err := migrations.ReadDir("migrations")
	if err != nil {
		return err
	}
	steps := make([]*goose.Migration, len(files))
	for i, file := range files {
		steps[i] = goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			script, err := migrations.ReadFile("migrations/" + file.Name())
			if err == nil {
				_, err = tx.ExecContext(ctx, strings.ReplaceAll(string(script), foreign, ""))
			}
			return err
		}}, nil)
	}
	provider, err := goose.NewProvider(dialect, db, nil, goose.WithGoMigrations(steps...), goose.WithTableName("checkrein_schema"))
	if err != nil {
		return err
	}
	found, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if found > known {
		return fmt.Errorf("a newer Checkrein wrote this database (schema %d; this version knows %d): "+
			"run that version, or restore a backup from before the upgrade", found, known)
	}
	_, err = provider.Up(ctx)
	return err
}

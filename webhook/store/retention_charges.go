package store

import (
	"context"
	"database/sql"
	"time"

	"checkrein.dev/checkrein/webhook/record"
)

// dropCharges removes charges that have left their window and are older than every unlabelled decision. Keeping them
// that long lets a window be widened over the past.
func (s *Store) dropCharges(ctx context.Context, now time.Time) error {
	horizon := record.IDBefore(now)
	err := s.search(ctx, func(c conn) error {
		return c.row(`SELECT d.id FROM decisions d LEFT JOIN labels l ON l.id = d.id LEFT JOIN holds h ON h.id = d.id
			WHERE l.id IS NULL AND h.id IS NULL ORDER BY d.id LIMIT 1`, nil, &horizon)
	})
	for cursor := ""; err == nil; {
		var stale map[key]int64
		if stale, cursor, err = s.staleCharges(ctx, cursor, horizon, now); len(stale) == 0 || err != nil {
			break
		}
		work := task{run: func(t *tx) error { return t.dropCharges(stale, now) }}
		for k := range stale {
			work.counters = append(work.counters, k)
		}
		err = s.writer.do(ctx, work)
	}
	return err
}

// staleCharges finds the next charges to remove, as the time of the latest on each counter.
func (s *Store) staleCharges(ctx context.Context, cursor, horizon string, now time.Time) (stale map[key]int64, next string, err error) {
	stale = map[key]int64{}
	err = s.search(ctx, func(c conn) error {
		return c.query(`SELECT h.decision, h.key, h.at FROM charges h LEFT JOIN counters c ON c.key = h.key
			WHERE h.decision > ? AND h.decision < ? AND h.at + coalesce(c.span, 0) <= ? ORDER BY h.decision LIMIT ?`,
			[]any{cursor, horizon, now.UnixMicro(), tidyStep}, func(rows *sql.Rows) error {
				var k key
				var at int64
				err := rows.Scan(&next, &k, &at)
				stale[k] = max(stale[k], at)
				return err
			})
	})
	if err != nil {
		return nil, "", err
	}
	return stale, next, nil
}

func (t *tx) dropCharges(stale map[key]int64, now time.Time) error {
	var keys []key
	for k, latest := range stale {
		// The window may have been widened since the charges were found.
		latest = min(latest, now.UnixMicro()-t.totals.counters[k].span)
		err := t.deleteCharges(`DELETE FROM charges WHERE key = ? AND at <= ? RETURNING key, at, decision, amount`, k.bytes(), latest)
		if err != nil {
			return err
		}
		keys = append(keys, k)
	}
	if err := t.saveCounters(); err != nil {
		return err
	}
	return t.each(`DELETE FROM counters WHERE NOT EXISTS (SELECT 1 FROM charges h WHERE h.key = counters.key) AND key IN (?...)`,
		nil, values(keys, key.bytes), nil)
}

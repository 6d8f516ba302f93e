package store

import (
	"math"
	"slices"

	"github.com/cockroachdb/apd/v3"
)

// exact never rounds.
var exact = &apd.BaseContext

// counter is a running total: the sum of all charges after a cutoff. Moving the cutoff, either way, reads only the
// charges that it passes, so each charge is added once and taken off once however long the window is.
type counter struct {
	total  apd.Decimal
	cutoff int64
	// span is the window that was last in use.
	span int64
	// edge has those charges in the total that some claim of the transaction may be too late to see.
	edge            []charge
	stored, unsaved bool
}

type charge struct {
	counter  key
	at       int64
	decision string
	amount   apd.Decimal
}

// reach is the range of cutoffs that a transaction needs of a counter, and the longest window among them.
type reach struct{ from, to, span int64 }

// inPlace is the reach for a counter whose cutoff is to stay where it is.
var inPlace = reach{from: math.MaxInt64, to: math.MinInt64}

// pass accounts for a charge that lies between the stored cutoff and the far side of a reach.
func (c *counter) pass(ch charge, r reach) (err error) {
	switch {
	case ch.at <= r.from:
		_, err = exact.Sub(&c.total, &c.total, &ch.amount)
		c.unsaved = true
		return err
	case ch.at <= c.cutoff:
		_, err = exact.Add(&c.total, &c.total, &ch.amount)
		c.unsaved = true
	}
	if ch.at <= r.to {
		c.edge = append(c.edge, ch)
	}
	return err
}

// arrive moves the cutoff, once every charge on the way has been passed.
func (c *counter) arrive(r reach) {
	if r != inPlace {
		c.unsaved = c.unsaved || c.stored && c.span != r.span
		c.cutoff, c.span = r.from, r.span
	}
}

// totalAfter sets sum to the total for a cutoff within the counter's reach.
func (c *counter) totalAfter(cutoff int64, sum *apd.Decimal) error {
	sum.Set(&c.total)
	for _, ch := range c.edge {
		if ch.at <= cutoff {
			if _, err := exact.Sub(sum, sum, &ch.amount); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *counter) add(ch charge) error {
	c.unsaved = true
	if ch.at <= c.cutoff {
		return nil
	}
	c.edge = append(c.edge, ch)
	_, err := exact.Add(&c.total, &c.total, &ch.amount)
	return err
}

func (c *counter) remove(ch charge) error {
	c.unsaved = true
	if ch.at <= c.cutoff {
		return nil
	}
	c.edge = slices.DeleteFunc(c.edge, func(other charge) bool { return other.decision == ch.decision })
	_, err := exact.Sub(&c.total, &c.total, &ch.amount)
	return err
}

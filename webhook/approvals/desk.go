// Package approvals lets agents wait on held calls and people answer them. The engine opens and spends holds; every
// way of answering one goes through a Desk, so that the same rights and rules apply to all.
package approvals

import (
	"context"
	"errors"
	"time"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/webhook/access"
	"checkrein.dev/checkrein/webhook/record"
)

// MaxWait is the longest that one call of Wait lasts.
const MaxWait = time.Minute

// Store is the part of the store that a Desk uses.
type Store interface {
	Hold(ctx context.Context, id string) (*record.Hold, error)
	WaitHold(ctx context.Context, id string) (*record.Hold, error)
	UpdateHold(ctx context.Context, id string, update func(*record.Hold) error) (*record.Hold, error)
	Decision(ctx context.Context, id string) (*record.Record, error)
	SetLabels(ctx context.Context, labels map[string]record.Label) error
}

// Desk shows and answers holds on behalf of users. Its refusals are *guard.Problem; any other error is a failure of
// the store or of the authorizer.
type Desk struct {
	store      Store
	authorizer access.Authorizer
}

// NewDesk returns a Desk over the holds in store.
func NewDesk(store Store, authorizer access.Authorizer) *Desk {
	return &Desk{store: store, authorizer: authorizer}
}

// Hold returns a hold to a user who may view or answer holds in its namespace. To anyone else it is unknown.
func (d *Desk) Hold(ctx context.Context, user access.User, id string) (*record.Hold, error) {
	hold, err := d.find(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := d.admit(ctx, user, hold, access.ViewApprovals, access.Review, access.Confirm); err != nil {
		return nil, err
	}
	return hold, nil
}

// Wait returns a hold once it is no longer pending, or as it is after patience, which may be zero. Only the hold's own
// workload may wait, or a user who may view or confirm in its namespace. To anyone else the hold is unknown.
func (d *Desk) Wait(ctx context.Context, user access.User, id string, patience time.Duration) (*guard.Approval, error) {
	hold, err := d.find(ctx, id)
	if err != nil {
		return nil, err
	}
	if !sentBy(user, hold) {
		if err := d.admit(ctx, user, hold, access.Confirm, access.ViewApprovals); err != nil {
			return nil, err
		}
	}
	if patience > 0 && hold.StateAt(time.Now()) == guard.Pending {
		waiting, cancel := context.WithTimeout(ctx, min(patience, MaxWait))
		defer cancel()
		if hold, err = d.store.WaitHold(waiting, id); errors.Is(err, record.ErrNotFound) {
			return nil, unknown(id)
		} else if err != nil {
			return nil, err
		}
	}
	return hold.Public(time.Now()), nil
}

func (d *Desk) find(ctx context.Context, id string) (*record.Hold, error) {
	hold, err := d.store.Hold(ctx, id)
	if errors.Is(err, record.ErrNotFound) {
		return nil, unknown(id)
	}
	return hold, err
}

// admit hides a hold from a user who has none of rights in its namespace.
func (d *Desk) admit(ctx context.Context, user access.User, hold *record.Hold, rights ...access.Right) error {
	for _, right := range rights {
		if allowed, err := d.authorizer.Allowed(ctx, user, right, hold.Caller.Namespace); allowed || err != nil {
			return err
		}
	}
	return unknown(hold.ID)
}

// sentBy reports whether user is the workload whose call is held.
func sentBy(user access.User, hold *record.Hold) bool {
	return user.Name == hold.Caller.Username()
}

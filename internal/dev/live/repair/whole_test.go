//go:build live

package repair

import (
	"fmt"
	"testing"
)

func TestLiveLargeTransactionIsOneCommit(t *testing.T) {
	master, held := bank(t, "pay-1", nil)
	const keys = 12_000
	var first int
	master.Eval(&first, `local s, last = box.space.payments, ... - 1
		box.atomic(function() for id = 0, last do s:insert{id, id} end end)
		local first = box.info.lsn + 1
		box.atomic(function() for id = 0, last do s:update(id, {{'+', 2, 1}}) end end)
		return first`, keys)
	raisedBy := func(amount int) model {
		for id := range keys {
			held[key{"payments", id}] = id + amount
		}
		return held
	}
	path := script(t, collect(t, master), "--lsn", fmt.Sprintf("%d-", first), "--undo")

	master.Eval(nil, `rawset(_G, 'refuse', function(_, new) assert(new[1] ~= 6000, 'not this one') end) box.space.payments:on_replace(refuse)`)
	if got := apply(t, master, path); got.counts != (counts{Failed: keys}) {
		t.Errorf("%+v", got.counts)
	}
	mustHold(t, raisedBy(1), master)

	master.Eval(nil, `box.space.payments:on_replace(nil, refuse)`)
	apply(t, master, path)
	mustHold(t, raisedBy(0), master)
}

func TestLiveUndoLeavesAKeyThatWasWrittenAndDeletedSince(t *testing.T) {
	master, held := bank(t, "pay-1", nil)
	first := master.Info().VClock[1] + 1
	commit(master, one("delete", "tokens", 1, 0), one("delete", "tokens", 2, 0))
	path := script(t, collect(t, master), "--lsn", fmt.Sprintf("%d-", first), "--undo")
	commit(master, one("insert", "tokens", 1, -1), one("delete", "tokens", 1, 0))

	if got := apply(t, master, path); got.counts != (counts{Restored: 1, LeftAlone: 1}) {
		t.Errorf("%+v", got)
	}
	held.apply(one("delete", "tokens", 1, 0))
	mustHold(t, held, master)
}

func TestLiveCopyIsNotRestoredOverAKeyThatWasWrittenSince(t *testing.T) {
	master, held := bank(t, "pay-1", nil)
	replica := replicaOf(t, "pay-2", master.Address)
	replica.Eval(nil, `rawset(_G, 'negate', function(_, new) return new:update{{'=', 2, -new[2]}} end) box.space.payments:before_replace(negate)`)
	commit(master, one("insert", "payments", 1, 1), one("insert", "payments", 2, 2))
	replica.CatchUp(master)
	replica.Eval(nil, `box.space.payments:before_replace(nil, negate)`)
	path := script(t, collect(t, master, replica), "--side", "pay-2")
	commit(master, one("replace", "payments", 1, 1))

	if got := apply(t, master, path); got.counts != (counts{Restored: 1, LeftAlone: 1}) {
		t.Errorf("%+v", got)
	}
	held.apply(one("insert", "payments", 1, 1), one("insert", "payments", 2, -2))
	mustHold(t, held, master, replica)
}

//go:build unix

package main

import (
	"fmt"
	"time"

	"github.com/replforensics/replforensics/internal/dev/waltest"
)

var (
	_ = growing("xlog-files", 5_000, writeXlogFiles)
	_ = growing("switches", 2_000, writeSwitches)
	_ = growing("losses", 1_000, writeLosses)
)

// rowsPerXlog is also the seconds that each xlog lasts.
const rowsPerXlog = 10

func vclock(first, second int) string { return fmt.Sprintf("{1: %d, 2: %d}", first, second) }

func (m *member) snapshot(lsn int) {
	m.out[fmt.Sprintf("s%d-%d/%020d.snap", m.set, m.id, lsn)] = waltest.Snap(10*m.set+m.id, vclock(lsn, 0))
}

// xlog starts at a vclock, and has rows of one origin that write a status under new keys.
// Lost rows have keys of their own, and without a status the rows delete keys that were never there.
func (m *member) xlog(start [2]int, origin int, status string) {
	sum := start[0] + start[1]
	var rows [][]byte
	for row := 1; row <= rowsPerXlog; row++ {
		request := waltest.Replace(waltest.Orders, sum+row, status, 0)
		switch status {
		case "":
			request = waltest.Delete(waltest.Orders, sum+row)
		case "lost":
			request = waltest.Replace(waltest.Orders, 1<<30+sum+row, status, 0)
		}
		rows = append(rows, request.Encode(origin, start[origin-1]+row, float64(sum+row)))
	}
	m.out[fmt.Sprintf("s%d-%d/%020d.xlog", m.set, m.id, sum)] = waltest.Xlog(10*m.set+m.id, vclock(start[0], start[1]), waltest.Block(rows...))
}

// writeXlogFiles is an archive of xlogs and snapshots, of which one xlog in ten is absent on the replica.
func writeXlogFiles(out files, count int) []string {
	a, b := newPair(out, 1)
	for file := range count {
		lsn := file * rowsPerXlog
		if a.xlog([2]int{lsn}, 1, ""); file%10 != 5 {
			b.xlog([2]int{lsn}, 1, "")
		}
		if file%10 == 0 || file == count-1 {
			a.snapshot(lsn)
			b.snapshot(lsn)
		}
	}
	return nil
}

// writeSwitches has two nodes take turns as master, cleanly.
func writeSwitches(out files, count int) []string {
	a, b := newPair(out, 1)
	members, start := [2]*member{a, b}, [2]int{}
	for _, m := range members {
		m.snapshot(0)
		m.start(0, 0)
	}
	for turn := range count {
		for _, m := range members {
			m.now = time.Unix(waltest.Epoch+int64(turn*rowsPerXlog), 0).UTC().Add(time.Second - 10*time.Millisecond)
			m.log("main/103/init.lua", "I> set 'read_only' configuration option to %t", m.id-1 != turn%2)
			m.xlog(start, 1+turn%2, "paid")
		}
		start[turn%2] += rowsPerXlog
	}
	return nil
}

// writeLosses gives many findings in one replica set: the master loses every other xlog, and reuses its LSNs.
func writeLosses(out files, count int) (findings []string) {
	a, b := newPair(out, 1)
	a.snapshot(0)
	b.snapshot(0)
	for lsn := 0; lsn < 2*count*rowsPerXlog; lsn += 2 * rowsPerXlog {
		a.xlog([2]int{lsn}, 1, "paid")
		b.xlog([2]int{lsn}, 1, "paid")
		kept := lsn + rowsPerXlog
		a.xlog([2]int{kept}, 1, "new")
		b.xlog([2]int{kept}, 1, "lost")
		a.now = time.Unix(waltest.Epoch+int64(kept), 0).UTC().Add(-time.Second / 2)
		a.start(kept, kept+rowsPerXlog)
		findings = append(findings, confirmed("tarantool-lost-wal-tail"))
	}
	return findings
}

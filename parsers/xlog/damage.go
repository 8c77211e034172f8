package xlog

import (
	"fmt"

	"github.com/replforensics/replforensics/timeline"
)

const maxMessages = 20

// findings is what a Reader learns besides rows.
type findings struct {
	file    timeline.WALFile
	damage  []string
	unnamed int // damaged places beyond maxMessages
}

func (f *findings) unreadable(from, to int64, cause error) {
	f.file.Unreadable = append(f.file.Unreadable, timeline.ByteRange{From: from, To: to})
	if len(f.damage) == maxMessages {
		f.unnamed++
		return
	}
	f.damage = append(f.damage, fmt.Sprintf("%v at offset %d; unreadable up to offset %d", cause, from, to))
}

func (f *findings) torn(at int64) {
	f.file.TornAt = at
	f.damage = append(f.damage, fmt.Sprintf("ends inside a record at offset %d", at))
}

func (f *findings) messages() []string {
	if f.unnamed == 0 {
		return f.damage
	}
	last := f.file.Unreadable[len(f.file.Unreadable)-1]
	return append(f.damage, fmt.Sprintf("more damage, in %d places, the last at offset %d", f.unnamed, last.From))
}

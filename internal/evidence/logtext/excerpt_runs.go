package logtext

import "slices"

// ByRun is an Excerpt whose entries can be picked by their Run without reading the others.
type ByRun struct {
	NeedsBlock bool // some entry points into its block

	all     Excerpt
	offsets [][]int32 // of the entries of each run
}

// ByRun keeps e, which must not change afterwards.
func (e Excerpt) ByRun() ByRun {
	runs := ByRun{all: e}
	for len(e) > 0 {
		offset := len(runs.all) - len(e)
		_, inBlock, body := e.cut()
		run := int(body.number())
		for len(runs.offsets) <= run {
			runs.offsets = append(runs.offsets, nil)
		}
		runs.offsets[run], runs.NeedsBlock = append(runs.offsets[run], int32(offset)), runs.NeedsBlock || inBlock
	}
	return runs
}

// AppendRuns adds the entries of the wanted runs to another excerpt, in the order written.
func (b ByRun) AppendRuns(to Excerpt, wanted func(run int) bool) Excerpt {
	var offsets []int32
	for run, own := range b.offsets {
		if wanted(run) {
			offsets = append(offsets, own...)
		}
	}
	slices.Sort(offsets)
	for _, offset := range offsets {
		rest := b.all[offset:]
		rest.cut()
		to = append(to, b.all[offset:len(b.all)-len(rest)]...)
	}
	return to
}

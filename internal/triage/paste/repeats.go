package paste

import (
	"strings"

	"github.com/replforensics/replforensics/timeline"
)

// mostCompared bounds the search for a copy among the records of one instant.
const mostCompared = 1024

// distinctRecords keeps each record once, however often replies quote it.
type distinctRecords struct {
	all     []record
	keys    []string
	byStamp map[timeline.Stamp][]int
	earlier int // how many records came from earlier pastes
}

// add takes a record unless it is a copy. A copy in another paste may be cut
// short or have a remark stuck to it; the better of the two stays.
func (d *distinctRecords) add(next record) {
	var text strings.Builder
	for _, each := range next.lines {
		text.WriteString(each.text)
	}
	key := next.label + strings.TrimRight(squeeze(text.String()), ".")
	peers := d.byStamp[next.stamp]
	for _, i := range peers[max(0, len(peers)-mostCompared):] {
		extends := strings.HasPrefix(key, d.keys[i])
		if key == d.keys[i] || i < d.earlier && (extends || strings.HasPrefix(d.keys[i], key)) {
			if next.whole && !d.all[i].whole {
				d.all[i], d.keys[i] = next, key
			}
			return
		}
	}
	if d.byStamp == nil {
		d.byStamp = map[timeline.Stamp][]int{}
	}
	d.byStamp[next.stamp] = append(peers, len(d.all))
	d.all, d.keys = append(d.all, next), append(d.keys, key)
}

func (d *distinctRecords) endPaste() { d.earlier = len(d.all) }

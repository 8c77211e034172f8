//go:build live

package tarantool

import (
	"flag"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	schedules = flag.Int("schedules", 8, "how many schedules to run")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first schedule")
	runs      = flag.String("runs", "", "a folder that keeps each schedule's files and truth; those that it has are not run again")
	offline   = flag.Bool("offline", false, "start no server: judge only what -runs has")
	views     = flag.String("views", "", "judge only these, with commas between: all-files, logs-only, one-withheld, clock-off, box-info; or none")
	binary    = flag.String("binary", "", "judge this program instead of the code at hand")
)

// tally counts outcomes over all schedules.
type tally struct {
	sync.Mutex
	seeds map[string][]uint64
}

func (t *tally) add(seed uint64, format string, args ...any) {
	t.Lock()
	defer t.Unlock()
	name := fmt.Sprintf(format, args...)
	t.seeds[name] = append(t.seeds[name], seed)
}

func (t *tally) count(name string) int { return len(t.seeds[name]) }

func (t *tally) sum(prefix string) (sum int) {
	for name, seeds := range t.seeds {
		if strings.HasPrefix(name, prefix) {
			sum += len(seeds)
		}
	}
	return sum
}

func (t *tally) String() string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(t.seeds)) {
		seeds := slices.Sorted(slices.Values(t.seeds[name]))
		lines = append(lines, fmt.Sprintf("%5d %-90s %v", len(seeds), name, seeds[:min(len(seeds), 30)]))
	}
	return strings.Join(lines, "\n")
}

func TestLiveFaults(t *testing.T) {
	if _, err := exec.LookPath("tarantool"); err != nil && !*offline {
		t.Fatal(err)
	}
	total := &tally{seeds: map[string][]uint64{}}
	t.Cleanup(func() {
		t.Logf("outcomes, with their first seeds:\n%v", total)
		if finished := total.count("schedules"); finished == 0 || 2*finished < *schedules && !*offline {
			t.Errorf("only %d of %d schedules came to their end", finished, *schedules)
		}
		found := total.sum(allFiles + ": " + harmFound)
		t.Logf("with all files, %d of all %d harmed runs are called lost or diverged", found, found+total.sum(allFiles+": "+harmMissed))
		const enough = 50 // for a share to mean something
		if missed, found := total.count(allFiles+": "+harmMissed), total.count(allFiles+": "+harmFound); missed+found >= enough && found < 19*missed {
			t.Errorf("with all files, only %d of %d harmed runs that a file can show are called lost or diverged", found, missed+found)
		}
	})
	for number := range uint64(*schedules) {
		seed := *firstSeed + number
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := obtainRun(t, seed)
			total.add(seed, "schedules")
			if r.truth.harmed() {
				total.add(seed, "schedules with harm")
			}
			if truth := r.truth; truth.RivalTuple && len(truth.Lost)+len(truth.Differing) == 0 && !truth.Forked {
				total.add(seed, "schedules whose only harm is two inserts of one key")
			}
			for _, v := range r.views(seed) {
				if *views == "" || slices.Contains(strings.Split(*views, ","), v.name) {
					(&judge{t: t, seed: seed, view: v, truth: &r.truth, total: total}).judge()
				}
			}
		})
	}
}

func obtainRun(t *testing.T, seed uint64) *run {
	if *runs == "" {
		return runSchedule(t, seed)
	}
	folder := filepath.Join(*runs, fmt.Sprint(seed))
	r := loadRun(t, folder)
	if r == nil && *offline {
		t.SkipNow()
	}
	if r == nil {
		r = runSchedule(t, seed)
		r.save(t, folder)
	}
	return r
}

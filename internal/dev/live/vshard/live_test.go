//go:build live

package vshard

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/testcase"
)

var (
	schedules = flag.Int("schedules", 6, "how many schedules to run")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first schedule")
	keep      = flag.String("keep", "", "a folder for the files and the truth of every schedule")
	recorded  = flag.String("recorded", "", "a folder that -keep has filled, to judge again without servers")
	splits    = flag.Bool("splits", false, "begin each faulty schedule with the replicas cut off, and switch masters more often")
	only      = flag.String("bundle", "", `judge only this way of collecting the files, such as "all files"`)
)

func releases(t *testing.T) []string {
	folders := filepath.SplitList(os.Getenv("VSHARD_DIR"))
	if len(folders) == 0 {
		t.Skip("VSHARD_DIR names no checkout of vshard")
	}
	return folders
}

// eachSchedule runs the schedules side by side, on the releases in turn.
func eachSchedule(t *testing.T, total *tally, test func(s *schedule, seed uint64)) {
	folders := releases(t)
	for number := range uint64(*schedules) {
		seed := *firstSeed + number
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s := newSchedule(t, folders[seed%uint64(len(folders))], seed)
			s.run()
			test(s, seed)
			if total.add(1, "schedules on %s", filepath.Base(s.release)); !s.faulty {
				total.add(1, "schedules without a fault")
			}
		})
	}
}

func TestLiveFaults(t *testing.T) {
	releases(t)
	total, program := newTally(t), build(t)
	eachSchedule(t, total, func(s *schedule, seed uint64) { s.judgeAndRepair(seed, program, total) })
}

// judgeAndRepair judges the files twice: as the faults left them, and once every link and server is back.
func (s *schedule) judgeAndRepair(seed uint64, program string, total *tally) {
	broken := s.capture()
	for _, set := range s.sets {
		s.mend(set)
	}
	mended := s.capture()
	for key, row := range broken.Wrong {
		_, still := mended.Wrong[key]
		row.Comes = !still
		broken.Wrong[key] = row
	}
	broken.save(s.t, "broken")
	mended.save(s.t, "mended")
	broken.judge(s.t, "broken", seed, total)
	mended.judge(s.t, "mended", seed, total)
	if s.faulty {
		s.repairAndJudge(mended, "mended", program, total)
	}
}

// Here the advice is followed while links are still cut, when a wrong step deletes a bucket.
func TestLiveAdviceOnABrokenCluster(t *testing.T) {
	releases(t)
	total, program := newTally(t), build(t)
	eachSchedule(t, total, func(s *schedule, _ uint64) {
		broken := s.capture()
		broken.save(s.t, "broken")
		s.repairAndJudge(broken, "broken", program, total)
	})
}

func (c *capture) save(t *testing.T, name string) {
	if *keep == "" {
		return
	}
	folder := filepath.Join(*keep, filepath.Base(t.Name())+"-"+name)
	for path, content := range c.files {
		path = filepath.Join(folder, "input", path)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, content, 0o644))
	}
	encoded, err := json.Marshal(c.truth)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(folder, "truth.json"), encoded, 0o644))
}

func TestLiveRecorded(t *testing.T) {
	if *recorded == "" {
		t.Skip("-recorded names no folder")
	}
	entries, err := os.ReadDir(*recorded)
	must(t, err)
	total := newTally(t)
	for _, entry := range entries {
		t.Run(entry.Name(), func(t *testing.T) {
			folder := filepath.Join(*recorded, entry.Name())
			c := capture{files: testcase.ReadTree(t, filepath.Join(folder, "input"))}
			encoded, err := os.ReadFile(filepath.Join(folder, "truth.json"))
			must(t, err)
			must(t, json.Unmarshal(encoded, &c.truth))
			number, moment, _ := strings.Cut(entry.Name(), "-")
			seed, err := strconv.ParseUint(number, 10, 64)
			must(t, err)
			c.judge(t, moment, seed, total)
		})
	}
}

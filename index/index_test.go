package index

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func TestBlocksSurviveSpillingAndReopening(t *testing.T) {
	const blockSize, blocks = 1 << 20, reopenAfter>>20 + 8
	onDisk, err := Open(t.Context(), t.TempDir())
	must(t, err)
	for _, x := range []*Index{onDisk, Temporary()} {
		must(t, x.Update(t.Context(), func(w *Writer) (err error) {
			for n := range blocks {
				err = errors.Join(err, w.PutBlock(1, n, noise(byte(n), blockSize)))
			}
			return errors.Join(err, w.PutFile(File{Path: "a", Sources: []Source{{ID: 1}}}))
		}))
		for n := range blocks {
			if got, err := x.Block(1, n, nil); err != nil || !bytes.Equal(got, noise(byte(n), blockSize)) {
				t.Fatalf("block %d differs: %v", n, err)
			}
		}
		must(t, x.Close())
	}
}

func TestAnUpdateDropsWhatNoFileLists(t *testing.T) {
	x, err := Open(t.Context(), t.TempDir())
	must(t, err)
	defer x.Close()
	must(t, x.Update(t.Context(), func(w *Writer) error {
		return errors.Join(w.PutBlock(1, 0, []byte("kept")), w.PutBlock(2, 0, []byte("unfinished")), w.PutFile(File{Path: "a", Sources: []Source{{ID: 1}}}))
	}))
	must(t, x.Remember("question", []byte("answer")))
	if _, err := x.Block(2, 0, nil); !errors.Is(err, errNoKey) {
		t.Errorf("the unfinished source gives %v", err)
	}
	if answer, ok := x.Recall("question"); !ok || string(answer) != "answer" {
		t.Errorf("recalled %q", answer)
	}
	must(t, x.Update(t.Context(), func(w *Writer) error { return w.RemoveFile("a") }))
	if _, err := x.Block(1, 0, nil); !errors.Is(err, errNoKey) {
		t.Errorf("the removed source gives %v", err)
	}
	if _, ok := x.Recall("question"); ok {
		t.Error("an answer outlived its data")
	}
}

func TestBlockFilesGoWithTheirSourceAndDerivedOnesAreReplaced(t *testing.T) {
	dir, large := t.TempDir(), noise(1, 4*smallSeries)
	x, err := Open(t.Context(), dir)
	must(t, err)
	defer x.Close()
	stored := func() (bytes int64) {
		entries, err := os.ReadDir(filepath.Join(dir, blocksFolder))
		for _, entry := range entries {
			info, infoErr := entry.Info()
			must(t, errors.Join(err, infoErr))
			bytes += info.Size()
		}
		return bytes
	}
	must(t, x.Update(t.Context(), func(w *Writer) error {
		return errors.Join(w.PutRawBlock(1, 0, large), w.PutDerived(1, 0, large), w.PutBlock(2, 0, large), w.PutFile(File{Path: "a", Sources: []Source{{ID: 1}}}))
	}))
	first := stored()
	if first/int64(len(large)) != 2 {
		t.Errorf("%d bytes are stored for two parts of %d", first, len(large))
	}
	must(t, x.Update(t.Context(), func(w *Writer) error { return w.PutDerived(1, 0, noise(2, len(large))) }))
	derived, derivedErr := x.Derived(1, 0, nil)
	block, err := x.Block(1, 0, nil)
	if must(t, errors.Join(derivedErr, err)); !bytes.Equal(derived, noise(2, len(large))) || !bytes.Equal(block, large) || stored() != first {
		t.Errorf("deriving again left %d bytes for %d, or changed a part", stored(), first)
	}
	if must(t, x.Update(t.Context(), func(w *Writer) error { return w.RemoveFile("a") })); stored() != 0 {
		t.Errorf("%d bytes outlived their source", stored())
	}
}

func TestABrokenBlockFileIsDamage(t *testing.T) {
	for name, damage := range map[string]func(path string, content []byte) error{
		"cut":     func(path string, content []byte) error { return os.WriteFile(path, content[1:], 0o600) },
		"garbled": func(path string, content []byte) error { content[99]++; return os.WriteFile(path, content, 0o600) },
		"gone":    func(path string, _ []byte) error { return os.Remove(path) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			x, err := Open(t.Context(), dir)
			must(t, err)
			defer x.Close()
			must(t, x.Update(t.Context(), func(w *Writer) error {
				return errors.Join(w.PutRawBlock(1, 0, noise(1, 2*smallSeries)), w.PutFile(File{Path: "a", Sources: []Source{{ID: 1}}}))
			}))
			path := series{blockTag, 1}.path(dir)
			content, err := os.ReadFile(path)
			must(t, errors.Join(err, damage(path, content)))
			if _, err := x.Block(1, 0, nil); !errors.Is(err, ErrDamaged) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestABrokenTableIsDamageAndNoPanic(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"cut in half":    func(table []byte) []byte { return table[:len(table)/2] },
		"cut to a stump": func(table []byte) []byte { return table[:3] },
		"garbled footer": func(table []byte) []byte { return append(table[:len(table)-4], 0x7f, 0xff, 0xff, 0xff) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			x, err := Open(t.Context(), dir)
			must(t, err)
			must(t, x.Update(t.Context(), func(w *Writer) error { return w.PutFile(File{Path: "a"}) }))
			must(t, x.Close())
			tables, _ := filepath.Glob(filepath.Join(dir, "*", "*.sst"))
			if len(tables) == 0 {
				t.Fatal("no table was written")
			}
			table, err := os.ReadFile(tables[0])
			must(t, errors.Join(err, os.WriteFile(tables[0], damage(table), 0o600)))
			if _, err := Open(t.Context(), dir); !errors.Is(err, ErrDamaged) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAnOpenIndexCannotBeRemoved(t *testing.T) {
	dir := t.TempDir()
	x, err := Open(t.Context(), dir)
	must(t, err)
	if err := Remove(dir); !errors.Is(err, ErrBusy) {
		t.Errorf("got %v", err)
	}
	if must(t, errors.Join(x.Close(), Remove(dir))); Exists(dir) {
		t.Error("it is still there")
	}
}

func TestScratchAgreesWithAMapAcrossSpills(t *testing.T) {
	scratch, model, dice := NewScratch(), map[string][]byte{}, rand.New(rand.NewPCG(1, 1))
	for step := range 9000 {
		key := binary.BigEndian.AppendUint16(nil, uint16(dice.IntN(3000)))
		if got, ok := scratch.Get(key); !bytes.Equal(got, model[string(key)]) || ok != (model[string(key)] != nil) {
			t.Fatalf("step %d: key %x has %d bytes", step, key, len(got))
		}
		if dice.IntN(4) == 0 {
			scratch.Delete(key)
			delete(model, string(key))
		} else {
			model[string(key)] = bytes.Repeat([]byte{byte(step)}, dice.IntN(3)*32<<10)
			scratch.Set(key, model[string(key)])
		}
	}
	var previous []byte
	for key, value := range scratch.All() {
		if want, ok := model[string(key)]; !ok || !bytes.Equal(value, want) || bytes.Compare(previous, key) >= 0 {
			t.Fatalf("key %x is wrong or out of order", key)
		}
		delete(model, string(key))
		previous = bytes.Clone(key)
	}
	if len(model) > 0 || scratch.store.disk == nil {
		t.Errorf("%d keys are missing; spilled: %t", len(model), scratch.store.disk != nil)
	}
	must(t, scratch.Close())
}

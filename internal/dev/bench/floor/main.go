// Command floor does to files what an analysis must do before it looks at a
// line: it hashes, unpacks and stores them, with the same libraries.
//
//	floor INDEX PATH...
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/replforensics/replforensics/index"
	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/internal/evidence/unwrap"
)

func main() {
	if err := storeAll(context.Background(), os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func storeAll(ctx context.Context, dir string, paths []string) error {
	files, err := unwrap.List(paths, nil, index.Exists)
	if err != nil {
		return err
	}
	x, err := index.Open(ctx, dir)
	if err != nil {
		return err
	}
	x.Expendable = true
	return errors.Join(x.Update(ctx, func(w *index.Writer) error {
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for n, file := range files {
			group.Go(func() error { return store(ctx, w, index.SourceID(n), file) })
		}
		return group.Wait()
	}), x.Close())
}

func store(ctx context.Context, w *index.Writer, id index.SourceID, file unwrap.File) error {
	walker := unwrap.Walker{Limits: unwrap.DefaultLimits, Fault: func(path string, err error) { log.Fatal(path, ": ", err) }}
	walker.Visit = func(member *unwrap.Member) error {
		block := make([]byte, logtext.BlockSize)
		for number := 0; ; number++ {
			n, err := io.ReadFull(member, block)
			if n == 0 && errors.Is(err, io.EOF) {
				return w.PutFile(index.File{Path: file.Path, Sources: []index.Source{{ID: id, SHA256: member.SHA256()}}})
			}
			if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
				return err
			}
			if err := w.PutBlock(id, number, block[:n]); err != nil {
				return err
			}
		}
	}
	return walker.Walk(ctx, file)
}

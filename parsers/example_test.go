package parsers_test

import (
	"fmt"
	"io"
	"log"
	"os"

	"github.com/replforensics/replforensics/parsers/xlog"
	"github.com/replforensics/replforensics/timeline"
)

// Read an xlog without Tarantool: follow its vclock, then ask whether it is whole.
func Example() {
	const maxBlock = 64 << 20
	path := "../fixtures/tarantool/lost-tail-reused-torn-row/input/shop-a/00000000000000000000.xlog"
	file, err := os.Open(path)
	if err != nil {
		log.Panic(err)
	}
	defer file.Close()

	var reached timeline.VClock
	rows := xlog.NewReader(file, 0, maxBlock)
	for row := rows.Next(); row != nil; row = rows.Next() {
		reached[row.Origin] = row.LSN
	}
	fmt.Println("rows up to", reached)

	if _, err := file.Seek(0, io.SeekStart); err != nil {
		log.Panic(err)
	}
	summary, err := xlog.Scan(file, maxBlock)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(summary.Damage)
	// Output:
	// rows up to {0: 2, 1: 114, 2: 83}
	// [ends inside a record at offset 12020]
}

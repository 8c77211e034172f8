package xlog

import (
	"bytes"
	"testing"
)

const testLimit = 1 << 20

func mustScan(t testing.TB, data []byte) *Summary {
	t.Helper()
	summary, err := Scan(bytes.NewReader(data), testLimit)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

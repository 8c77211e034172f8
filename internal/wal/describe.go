package wal

import (
	"fmt"

	"github.com/replforensics/replforensics/internal/plain"
	"github.com/replforensics/replforensics/timeline"
)

// Describe prints a row on one line, led by its origin and LSN, with long values cut:
//
//	1:112 UPDATE orders [7] ops [["=", 4, "paid"]]
//
// All user data stands in square brackets, which is how a redactor finds it.
// Password hashes are masked. schema may be nil.
func Describe(row *timeline.Row, schema *Schema) string {
	return fmt.Sprintf("%d:%d %s", row.Origin, row.LSN, Request(row, schema))
}

// Request is Describe without the origin and LSN, which a snapshot's rows lack.
func Request(row *timeline.Row, schema *Schema) string {
	return string(appendRequest(nil, row, schema, func(v Value, dst []byte) []byte { return append(dst, v.Short()...) }))
}

// AppendRequest appends Request with its values in full.
func AppendRequest(dst []byte, row *timeline.Row, schema *Schema) []byte {
	return appendRequest(dst, row, schema, Value.AppendText)
}

func appendRequest(dst []byte, row *timeline.Row, schema *Schema, appendValue func(Value, []byte) []byte) []byte {
	row = Masked(row)
	dst = append(dst, TypeName(row.Type)...)
	if queue, ok := SynchroOf(row); ok {
		dst = fmt.Appendf(dst, " owner %d, LSN %d", queue.Owner, queue.LSN)
		if queue.Term != 0 {
			dst = fmt.Appendf(dst, ", term %d", queue.Term)
		}
		return dst
	}
	if ballot, ok := BallotOf(row); ok {
		if dst = fmt.Appendf(dst, " term %d", ballot.Term); ballot.Vote != 0 {
			dst = fmt.Appendf(dst, ", vote for %d", ballot.Vote)
		}
		return dst
	}
	if row.Space != 0 || IsWrite(row) {
		dst = append(append(dst, ' '), plain.Line(schema.Name(row.Space))...)
	}
	if !IsWrite(row) {
		if row.Type == timeline.Nop || len(row.Body) == 0 {
			return dst
		}
		return appendValue(Array(row.Body), append(dst, ' '))
	}
	if row.Index != 0 {
		dst = fmt.Appendf(dst, " by index %d", row.Index)
	}
	for _, v := range []Value{row.Key, row.Tuple} {
		if len(v) > 0 {
			dst = appendValue(v, append(dst, ' '))
		}
	}
	if len(row.Ops) > 0 {
		if dst = appendValue(row.Ops, append(dst, " ops "...)); row.IndexBase != 1 {
			dst = fmt.Appendf(dst, " (fields from %d)", row.IndexBase)
		}
	}
	return dst
}

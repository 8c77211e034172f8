package wal

import (
	"fmt"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/plain"
	"github.com/replforensics/replforensics/timeline/wal/msgpack"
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
	return string(appendRequest(nil, row, schema, false))
}

// AppendRequest appends Request with its values in full and its fields named:
//
//	UPDATE orders [id: 7] ops [status = "paid"]
func AppendRequest(dst []byte, row *timeline.Row, schema *Schema) []byte {
	return appendRequest(dst, row, schema, true)
}

func appendRequest(dst []byte, row *timeline.Row, schema *Schema, full bool) []byte {
	row = schema.Masked(row)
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
	switch {
	case row.Type == timeline.Nop || !IsWrite(row) && len(row.Body) == 0:
		return dst
	case !IsWrite(row) && full:
		return Array(row.Body).AppendText(append(dst, ' '))
	case !IsWrite(row):
		return fmt.Appendf(dst, " %s", Array(row.Body).Short())
	case row.Index != 0:
		dst = fmt.Appendf(dst, " by index %d", row.Index)
	}
	if full {
		return appendNamed(dst, row, schema.Space(row.Space))
	}
	for _, v := range []Value{row.Key, row.Tuple} {
		if len(v) > 0 {
			dst = fmt.Appendf(dst, " %s", v.Short())
		}
	}
	if len(row.Ops) > 0 {
		if dst = fmt.Appendf(dst, " ops %s", Value(row.Ops).Short()); row.IndexBase != 1 {
			dst = fmt.Appendf(dst, " (fields from %d)", row.IndexBase)
		}
	}
	return dst
}

func appendNamed(dst []byte, row *timeline.Row, space *Space) []byte {
	if len(row.Key) > 0 {
		dst = appendFields(append(dst, ' '), row.Key, func(at int) string {
			if primary := space.Primary(); primary != nil && row.Index == 0 && at < len(primary.Parts) && primary.Parts[at].path == nil {
				return space.fieldName(primary.Parts[at].Field)
			}
			return ""
		})
	}
	if len(row.Tuple) > 0 {
		dst = appendFields(append(dst, ' '), row.Tuple, space.fieldName)
	}
	if len(row.Ops) > 0 {
		dst = appendOperations(append(dst, " ops "...), row, space)
	}
	return dst
}

func (s *Space) fieldName(number int) string {
	if s == nil || number < 0 || number >= len(s.Fields) {
		return ""
	}
	return plain.Line(s.Fields[number])
}

func appendFields(dst []byte, array Value, nameOf func(int) string) []byte {
	if array.Len() == 0 || array.Kind() != msgpack.Array {
		return array.AppendText(dst)
	}
	dst = append(dst, '[')
	for at, item := range array.Items() {
		if at > 0 {
			dst = append(dst, ", "...)
		}
		if name := nameOf(at); name != "" {
			dst = append(append(dst, name...), ": "...)
		}
		dst = item.AppendText(dst)
	}
	return append(dst, ']')
}

// appendOperations names a field that has no name by its number from 1, as Lua counts.
func appendOperations(dst []byte, row *timeline.Row, space *Space) []byte {
	if Value(row.Ops).Kind() != msgpack.Array {
		return Value(row.Ops).AppendText(dst)
	}
	dst = append(dst, '[')
	for at, op := range Value(row.Ops).Items() {
		if at > 0 {
			dst = append(dst, "; "...)
		}
		code, field := op.Field(0).Str(), op.Field(1)
		number, numbered := field.Int()
		switch position := int(number) - row.IndexBase; {
		case !numbered:
			dst = append(dst, plain.Line(field.Str())...)
		case number < 0:
			dst = fmt.Appendf(dst, "field %d", number)
		case space.fieldName(position) != "":
			dst = append(dst, space.fieldName(position)...)
		default:
			dst = fmt.Appendf(dst, "field %d", position+1)
		}
		dst = append(append(dst, ' '), plain.Line(code)...)
		for at, argument := range op.Items() {
			if at > 1 {
				dst = argument.AppendText(append(dst, ' '))
			}
		}
		if code == "!" || code == "#" { // later fields have moved from under their names
			space = nil
		}
	}
	return append(dst, ']')
}

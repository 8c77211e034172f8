package wal

import "github.com/replforensics/replforensics/timeline"

// OnlyParts leaves out the parts of a file that are not wanted, if the cursor is able to.
func OnlyParts(rows timeline.Rows, wanted func(part int) bool) timeline.Rows {
	if parts, ok := rows.(timeline.PartRows); ok {
		parts.Only(wanted)
	}
	return rows
}

// pickRows leaves out the rows of a part that its filter rejects, if the cursor is able to.
func pickRows(rows timeline.Rows, filterOf func(part int) timeline.RowFilter) timeline.Rows {
	if parts, ok := rows.(timeline.PartRows); ok {
		parts.Pick(filterOf)
	}
	return rows
}

// mayHold reports whether a part of an xlog can have rows of a span.
func mayHold(file *timeline.WALFile, part int, rows Span) bool {
	return file.Parts[part].Irregular || spanInPart(file, part, rows.Origin).Within(rows).Rows() > 0
}

func spanInPart(file *timeline.WALFile, part int, origin timeline.ReplicaID) Span {
	return Span{origin, file.Parts[part].Start[origin] + 1, file.EndOf(part)[origin]}
}

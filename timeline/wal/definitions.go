package wal

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// InitialSchema returns a node's schema where its oldest xlog starts, as nearly
// as the heads of its snapshots tell it. It reads no xlog: pass each row to
// Apply while reading them. Files are oldest first, as in Node.WAL.
func InitialSchema(files []*timeline.WALFile, open Opener) *Schema {
	firstXlog := slices.IndexFunc(files, func(file *timeline.WALFile) bool { return !file.Snapshot })
	var earlier, later []*timeline.WALFile
	for _, file := range files {
		switch {
		case !file.Snapshot:
		case firstXlog < 0 || file.Start.Sum() <= files[firstXlog].Start.Sum():
			earlier = append(earlier, file)
		default:
			later = append(later, file)
		}
	}
	// The nearest snapshot has the last word; the others add spaces that it lacks.
	slices.Reverse(later)
	schema := NewSchema()
	for _, file := range slices.Concat(later, earlier) {
		schema.Follow(file, open)
	}
	return schema
}

// FinalSchema returns the last definition of every space that a node's files
// mention. Files are oldest first.
func FinalSchema(files []*timeline.WALFile, open Opener) *Schema {
	schema := NewSchema()
	for _, file := range files {
		schema.Follow(file, open)
	}
	return schema
}

// NodeSchema is InitialSchema, but a node without a snapshot borrows the
// definitions of one in its replica set that has them.
func NodeSchema(node *timeline.Node, all []*timeline.Node, open Opener) *Schema {
	hasSnapshot := func(n *timeline.Node) bool {
		return slices.ContainsFunc(n.WAL, func(file *timeline.WALFile) bool { return file.Snapshot })
	}
	if !hasSnapshot(node) && node.Cluster != "" {
		for _, peer := range all {
			if peer.Cluster == node.Cluster && hasSnapshot(peer) {
				return FinalSchema(peer.WAL, open)
			}
		}
	}
	return InitialSchema(node.WAL, open)
}

// Follow applies the definitions in a file, reading only the parts that hold them.
func (s *Schema) Follow(file *timeline.WALFile, open Opener) {
	if !hasDefinitions(file.Spaces) {
		return
	}
	for row := range All(OnlyParts(open(file), func(part int) bool { return hasDefinitions(file.Parts[part].Spaces) })) {
		s.Apply(row)
	}
}

func hasDefinitions(extents []timeline.SpaceExtent) bool {
	return slices.ContainsFunc(extents, func(extent timeline.SpaceExtent) bool { return Defines(extent.Space) })
}

// UserSpaces returns the sorted names of the spaces that a schema defines or that files have rows of.
func UserSpaces(files []*timeline.WALFile, schema *Schema) []string {
	ids := map[uint32]bool{}
	for id := range schema.all() {
		ids[id] = true
	}
	for _, file := range files {
		for _, extent := range file.Spaces {
			ids[extent.Space] = true
		}
	}
	var names []string
	for id := range ids {
		if !IsSystem(id) {
			names = append(names, schema.Name(id))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

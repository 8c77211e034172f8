package wal

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal/msgpack"
)

// Schema holds the spaces of one node, and follows the rows that change them.
// A nil Schema knows the main system spaces only. It is safe for concurrent
// use while nothing calls Apply.
type Schema struct {
	spaces     map[uint32]*Space
	collations map[uint64]Value // tuples of _collation, by id
}

// NewSchema returns a schema that knows the main system spaces.
func NewSchema() *Schema { return &Schema{spaces: maps.Clone(builtIn)} }

// builtIn names what has had the same id and key in every release.
var builtIn = func() map[uint32]*Space {
	spaces := map[uint32]*Space{}
	add := func(id uint32, name string, keyFields ...int) {
		primary := Index{Name: "primary", Unique: true}
		for _, field := range keyFields {
			primary.Parts = append(primary.Parts, Part{Field: field})
		}
		spaces[id] = &Space{ID: id, Name: name, Engine: "memtx", Indexes: []Index{primary}}
	}
	add(SchemaSpace, "_schema", 0)
	add(SpaceSpace, "_space", 0)
	add(IndexSpace, "_index", 0, 1)
	add(UserSpace, "_user", 0)
	add(PrivSpace, "_priv", 1, 2, 3)
	add(ClusterSpace, "_cluster", 0)
	add(TruncateSpace, "_truncate", 0)
	return spaces
}()

func (s *Schema) all() map[uint32]*Space {
	if s == nil {
		return builtIn
	}
	return s.spaces
}

// Clone returns a schema that can follow other rows than s does.
func (s *Schema) Clone() *Schema {
	if s == nil {
		return NewSchema()
	}
	return &Schema{spaces: maps.Clone(s.spaces), collations: maps.Clone(s.collations)}
}

// Space returns a space, or nil if it is unknown.
func (s *Schema) Space(id uint32) *Space { return s.all()[id] }

// Spaces returns all spaces by id, dropped ones too.
func (s *Schema) Spaces() []*Space {
	return slices.SortedFunc(maps.Values(s.all()), func(a, b *Space) int { return cmp.Compare(a.ID, b.ID) })
}

// Named returns the space with a name, a dropped one only if no other has it, or nil.
func (s *Schema) Named(name string) (found *Space) {
	for _, space := range s.Spaces() {
		if space.Name == name && (found == nil || found.Dropped) {
			found = space
		}
	}
	return found
}

// Name returns a space's name, or its id if the name is unknown.
func (s *Schema) Name(id uint32) string {
	if space := s.Space(id); space != nil && space.Name != "" {
		return space.Name
	}
	return strconv.FormatUint(uint64(id), 10)
}

// ID is the reverse of Name. It takes the id of a named space too.
func (s *Schema) ID(name string) (id uint32, ok bool) {
	if space := s.Named(name); space != nil && name != "" {
		return space.ID, true
	}
	number, err := strconv.ParseUint(name, 10, 32)
	return uint32(number), err == nil
}

// Apply follows a row, and reports whether it changed a definition. It costs
// next to nothing for other rows.
func (s *Schema) Apply(row *timeline.Row) bool {
	return Defines(row.Space) && s.define(row)
}

// Defines reports whether a Schema follows the rows of a space.
func Defines(space uint32) bool {
	return space == SpaceSpace || space == IndexSpace || space == CollationSpace
}

// definedBy returns the id of the space or the collation that a row defines, if it is such a row.
func definedBy(row *timeline.Row) (id uint64, ok bool) {
	id, ok = tupleOrKey(row).Field(0).Uint()
	return id, ok && Defines(row.Space) && row.Index == 0 && IsWrite(row)
}

func tupleOrKey(row *timeline.Row) Value {
	if len(row.Tuple) > 0 {
		return row.Tuple
	}
	return row.Key
}

func (s *Schema) define(row *timeline.Row) bool {
	id, ok := definedBy(row)
	if !ok {
		return false
	}
	if row.Space == CollationSpace {
		if s.collations == nil {
			s.collations = map[uint64]Value{}
		}
		s.collations[id] = slices.Clone(row.Tuple)
		return false
	}
	space := Space{ID: uint32(id)}
	// An INSERT makes a new space, perhaps under the id of a dropped one.
	if known := s.spaces[space.ID]; known != nil && (row.Space != SpaceSpace || row.Type != timeline.Insert || IsSystem(space.ID)) {
		space = *known
	}
	if row.Space == SpaceSpace {
		ok = space.redefine(row, s.Space(SpaceSpace))
	} else {
		indexID, _ := tupleOrKey(row).Field(1).Uint()
		ok = space.redefineIndex(uint32(indexID), row, s)
	}
	if ok {
		s.spaces[space.ID] = &space
	}
	return ok
}

func (s *Space) redefine(row *timeline.Row, catalogue *Space) bool {
	if row.Type == timeline.Delete {
		s.Dropped = true
		return true
	}
	tuple, err := After(s.definition, row, catalogue)
	if err != nil || tuple == nil {
		return false
	}
	s.definition, s.Dropped, s.Fields = slices.Clone(tuple), false, nil
	s.Name, s.Engine = tuple.Field(2).Str(), tuple.Field(3).Str()
	group, _ := tuple.Field(5).Get("group_id").Uint()
	s.Local, s.Sync = group == 1, tuple.Field(5).Get("is_sync").True()
	s.Temporary = tuple.Field(5).Get("temporary").True() || strings.HasSuffix(tuple.Field(5).Get("type").Str(), "temporary")
	for _, field := range tuple.Field(6).Items() {
		s.Fields = append(s.Fields, field.Get("name").Str())
	}
	return true
}

func (s *Space) redefineIndex(id uint32, row *timeline.Row, schema *Schema) bool {
	at, known := slices.BinarySearchFunc(s.Indexes, id, func(index Index, id uint32) int { return cmp.Compare(index.ID, id) })
	indexes := slices.Clone(s.Indexes)
	var before Value
	if known {
		before, indexes = indexes[at].definition, slices.Delete(indexes, at, at+1)
	}
	tuple, err := After(before, row, schema.Space(IndexSpace))
	switch {
	case err != nil, tuple == nil && id == 0: // the last primary key still explains earlier rows
		return false
	case tuple != nil:
		indexes = slices.Insert(indexes, at, schema.parseIndex(id, slices.Clone(tuple)))
	}
	s.Indexes = indexes
	return true
}

func (s *Schema) parseIndex(id uint32, tuple Value) Index {
	index := Index{ID: id, Name: tuple.Field(2).Str(), definition: tuple}
	add := func(field, fieldType Value) *Part {
		number, _ := field.Uint()
		index.Parts = append(index.Parts, Part{Field: int(int32(number)), Type: fieldType.Str()})
		return &index.Parts[len(index.Parts)-1]
	}
	options := tuple.Field(4)
	if unique, flat := options.Uint(); flat { // 1.6.5: …, unique, count, field, type, field, type
		index.Unique = unique != 0
		items := tuple.split()
		for at := 6; at+1 < len(items); at += 2 {
			add(items[at], items[at+1])
		}
		return index
	}
	index.Unique = options.Get("unique") == nil || options.Get("unique").True()
	for _, part := range tuple.Field(5).Items() {
		if part.Kind() == msgpack.Array {
			add(part.Field(0), part.Field(1))
			continue
		}
		added := add(part.Get("field"), part.Get("type"))
		added.path, _ = parsePath(part.Get("path").Str())
		collation, _ := part.Get("collation").Uint()
		added.collation = collationOf(collation, s.collations[collation])
	}
	return index
}

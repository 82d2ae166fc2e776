package clauses

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"aimpipe/internal/fault"
	"aimpipe/internal/rows"
)

// batch is how many rows are handled between two looks at the context, and how many sort keys are held at once.
const batch = 8192

// rank sorts the rows that the ids stand for, and keeps the top ones. Equal rows keep the order of their ids.
func (c *Clauses) rank(ctx context.Context, notes fault.Noter, ids []uint32, rowOf func(uint32) gjson.Result) ([]uint32, error) {
	keep := min(cmp.Or(c.top, len(ids)), len(ids))
	if c.sort == nil {
		return ids[:keep], nil
	}
	s := sorter{fields: c.sort, rowOf: rowOf}
	if err := s.classify(ctx, notes, ids); err != nil {
		return nil, err
	}
	// Keys are large beside small rows, so batches are sorted one at a time and then merged.
	size := min(batch/len(s.fields), len(ids))
	keys, records := make([]rows.Key, size*len(s.fields)), make([]sortRow, size)
	var heads []sortRow
	for part := range slices.Chunk(ids, max(size, 1)) {
		for i, id := range part {
			records[i] = s.read(id, keys[i*len(s.fields):][:len(s.fields)])
		}
		slices.SortFunc(records[:len(part)], s.compare)
		for i := range part {
			part[i] = records[i].id
		}
		heads = s.insert(heads, part, make([]rows.Key, len(s.fields)))
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	sorted := make([]uint32, keep)
	for i := range sorted {
		first := heads[len(heads)-1]
		sorted[i] = first.id
		heads = s.insert(heads[:len(heads)-1], first.rest, first.keys)
	}
	return sorted, nil
}

type sorter struct {
	fields []field
	usual  []rows.Class // for each field, the class that most rows have
	rowOf  func(uint32) gjson.Result
}

// sortRow is a row's keys and, in a merge, the rest of its batch.
type sortRow struct {
	id   uint32
	keys []rows.Key
	rest []uint32
}

// classify finds the class that each field is sorted as.
func (s *sorter) classify(ctx context.Context, notes fault.Noter, ids []uint32) error {
	for _, f := range s.fields {
		var counts [rows.Null + 1]int
		for _, id := range ids {
			value, err := f.path.InRow(s.rowOf(id))
			if err != nil {
				return fault.Within(err, "sort")
			}
			counts[rows.KeyOf(value).Class]++
		}
		most := slices.Max(counts[:rows.Object])
		if most == 0 && counts[rows.Object] > 0 {
			return fault.Invalid("sort: %s is an object, which has no order", fault.Quote(f.path.Field())).
				WithHint("sort by a field of it, as in %s.NAME", fault.Preview(f.path.Field()))
		}
		usual := rows.Class(slices.Index(counts[:], most))
		if most+counts[rows.Null] < len(ids) {
			notes.AddNote(fault.Caveat("sort puts rows last whose %s is not %s", fault.Preview(f.path.Field()), usual))
		}
		s.usual = append(s.usual, usual)
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorter) read(id uint32, keys []rows.Key) sortRow {
	row := s.rowOf(id)
	for i, f := range s.fields {
		value, _ := f.path.InRow(row) // classify has seen any error
		keys[i] = rows.KeyOf(value)
	}
	return sortRow{id: id, keys: keys}
}

// insert adds the first row of a sorted batch to heads, which are in reverse order.
func (s *sorter) insert(heads []sortRow, part []uint32, keys []rows.Key) []sortRow {
	if len(part) == 0 {
		return heads
	}
	head := s.read(part[0], keys)
	head.rest = part[1:]
	at, _ := slices.BinarySearchFunc(heads, head, func(a, b sortRow) int { return s.compare(b, a) })
	return slices.Insert(heads, at, head)
}

// compare puts rows of another class after the usual ones, and those without the field last, in either direction.
func (s *sorter) compare(a, b sortRow) int {
	for i := range a.keys {
		x, y := &a.keys[i], &b.keys[i]
		order, _ := x.Compare(y)
		switch {
		case order == 0:
			continue
		case x.Class == y.Class && s.fields[i].descending:
			return -order
		case x.Class == y.Class:
			return order
		case x.Class == s.usual[i]:
			return -1
		case y.Class == s.usual[i]:
			return 1
		}
		return order
	}
	return cmp.Compare(a.id, b.id)
}

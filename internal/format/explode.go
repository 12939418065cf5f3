package format

import (
	"slices"
)

func (d *Decoder) explode() error {
	if d.array.isNull() {
		return nil
	}
	if d.array.raw[0] != '[' {
		return badRecord("explode: %s is %s, not an array", d.source.spec.Explode, describe(d.array.raw))
	}
	if err := d.reserveItems(); err != nil {
		return err
	}
	var err error
	d.eachElement(&d.item.root, func() bool {
		if err = d.addElement(); err != nil {
			err = badRecord("element %d of %s: %v", len(d.changes)+1, d.source.spec.Explode, err)
		}
		return err == nil
	})
	return err
}

// reserveItems counts a long array first. Rows can take far more memory than
// their text, so too many are refused before any is built, and the room for
// very many is neither grown in steps nor kept for long.
func (d *Decoder) reserveItems() error {
	const longArray, keptValues = 64 << 10, 1 << 18
	if d.items = d.items[:0]; cap(d.items) > keptValues {
		d.items, d.changes = nil, nil
	}
	if len(d.array.raw) < longArray {
		return nil
	}
	count := 0
	d.eachElement(nil, func() bool {
		count++
		return count <= MaxExplodedRows
	})
	if count > MaxExplodedRows {
		return badRecord("explode: %s has more than %d elements", d.source.spec.Explode, MaxExplodedRows)
	}
	d.items = slices.Grow(d.items, count*len(d.row))
	return nil
}

// eachElement reads the array again, which is known to be valid.
func (d *Decoder) eachElement(into *node, visit func() bool) {
	s := scanner{text: d.array.raw}
	s.array(into, 0, MaxDepth, visit)
}

func (d *Decoder) addElement() error {
	item := &d.item.root
	if !item.whole && !item.isObject() && !item.isNull() && d.ofItem != nil {
		return badRecord("it is %s, not an object; from: item reads the element itself", describe(item.raw))
	}
	if d.early {
		d.source.survey.noteHeld(d.ofItem)
	}
	// Earlier rows stay valid in an array that items has outgrown.
	start := len(d.items)
	d.items = append(d.items, d.row...)
	row := slices.Clip(d.items[start:])
	if err := d.fill(row, d.ofItem); err != nil {
		return err
	}
	return d.add(row)
}

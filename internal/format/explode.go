package format

import (
	"slices"

	"github.com/go-faster/jx"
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
	return d.eachElement(d.addElement)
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
	err := d.eachElement(func(from *jx.Decoder) error {
		count++
		return from.Skip()
	})
	if count > MaxExplodedRows {
		return badRecord("explode: %s has more than %d elements", d.source.spec.Explode, MaxExplodedRows)
	}
	d.items = slices.Grow(d.items, count*len(d.row))
	return err
}

func (d *Decoder) eachElement(read func(*jx.Decoder) error) error {
	d.item.decoder.ResetBytes(asBytes(d.array.raw))
	elements, err := d.item.decoder.ArrIter()
	for n := 1; err == nil && elements.Next(); n++ {
		if err := read(&d.item.decoder); err != nil {
			return badRecord("element %d of %s: %v", n, d.source.spec.Explode, err)
		}
	}
	return err
}

func (d *Decoder) addElement(from *jx.Decoder) error {
	item := &d.item.root
	from.Next()
	if err := item.read(from); err != nil {
		return err
	}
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

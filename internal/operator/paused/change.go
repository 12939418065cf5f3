package paused

import "github.com/mullion/mullion/record"

// EncodeChange returns the stored form of a change that must wait. Each half, the old one first, is 00 if it
// is absent. Otherwise it is 01, its time as an int, its width as a uint, and its values.
func EncodeChange(c *record.Change) []byte {
	return appendHalf(appendHalf(nil, c.Old, c.OldTime), c.New, c.NewTime)
}

func appendHalf(dst []byte, row record.Row, time int64) []byte {
	if row == nil {
		return append(dst, 0)
	}
	dst = record.AppendInt(append(dst, 1), time)
	return record.AppendRow(record.AppendUint(dst, uint64(len(row))), row)
}

// DecodeChange reads what EncodeChange wrote. The values point into stored.
func DecodeChange(stored []byte) (*record.Change, error) {
	r := record.NewReader(stored)
	c := new(record.Change)
	c.Old, c.OldTime = readHalf(&r)
	c.New, c.NewTime = readHalf(&r)
	return c, r.Err()
}

func readHalf(r *record.Reader) (row record.Row, time int64) {
	if r.Byte() == 0 {
		return nil, 0
	}
	time = r.Int()
	// A value takes at least a byte. If the width is damaged, the reader fails at the one too many.
	width := int(min(r.Uint(), uint64(len(r.Rest())+1)))
	return r.Row(make(record.Row, 0, width), width), time
}

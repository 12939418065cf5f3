package expr

import "github.com/mullion/mullion/record"

// A member is a key of a json object, and its value as json.
type member struct {
	key   string
	value record.Value
}

func keyOfMember(m member) record.Value   { return record.String(m.key) }
func valueOfMember(m member) record.Value { return m.value }

// append appends the key and the value as JSON, with a separator between them.
func (m member) append(dst []byte, separator byte) []byte {
	dst = record.String(m.key).AppendJSON(dst)
	return m.value.AppendJSON(append(dst, separator))
}

// An object keeps its keys in the order of their first appearance, with the
// last value of each. The order of a Go map would differ in a replay.
type object struct {
	members  []member
	position map[string]int
}

func (o *object) get(key string) record.Value {
	if at, known := o.position[key]; known {
		return o.members[at].value
	}
	return null
}

func (o *object) set(key string, value record.Value) {
	if at, known := o.position[key]; known {
		o.members[at].value = value
		return
	}
	if o.position == nil {
		o.position = map[string]int{}
	}
	o.position[key] = len(o.members)
	o.members = append(o.members, member{key, value})
}

func (o *object) setAll(v record.Value) error {
	if !isObject(v) {
		return notA("object", v)
	}
	d := decoderOf(v)
	for it, _ := d.ObjIter(); it.Next(); {
		o.set(string(it.Key()), nextValue(d))
	}
	return nil
}

func (o *object) write() (record.Value, error) {
	return enclose('{', '}', o.members, func(dst []byte, m member) []byte { return m.append(dst, ':') })
}

// mapMembers returns one value for each member of a json object.
func mapMembers(v record.Value, f func(member) record.Value) ([]record.Value, error) {
	var o object
	err := o.setAll(v)
	return mapped(o.members, f), err
}

// memberOf returns the value under a key, or null if v is not an object that has it.
func memberOf(v record.Value, key string) (found record.Value) {
	d := decoderOf(v)
	for it, err := d.ObjIter(); err == nil && it.Next(); {
		value := nextValue(d)
		if string(it.Key()) == key {
			found = value
		}
	}
	return found
}

package document

// A Node is a path that is wanted from each record, and holds the datum that the
// current record has there. All nodes are filled before any is converted, so the
// order of a record's keys does not matter, and of duplicate keys the last counts.
//
// A tree of nodes must be complete before it reads its first record.
type Node struct {
	Datum
	// Children are the wanted members of an object.
	Children []*Node
	// Whole is set if the datum itself is wanted, and not only members of it.
	Whole bool
	// ParserSlot lets the JSON parser find what it remembers about this node. It is zero at first.
	ParserSlot int

	key string
	// keyLengths has a bit for the length of each child's key, which rules most other keys out at once.
	keyLengths uint64
	// byKey replaces the search of Children once they are many.
	byKey map[string]*Node
}

// Want returns the node at a path, and notes that its whole value is wanted.
func (n *Node) Want(keys ...string) *Node {
	n = n.Descend(keys...)
	n.Whole = true
	return n
}

// Descend returns the node at a path, adding those that are missing.
func (n *Node) Descend(keys ...string) *Node {
	const maxLinearSearch = 8
	for _, key := range keys {
		child := n.Find(key)
		if child == nil {
			child = &Node{key: key}
			n.Children = append(n.Children, child)
			n.keyLengths |= 1 << (len(key) % 64)
			if len(n.Children) > maxLinearSearch {
				n.index()
			}
		}
		n = child
	}
	return n
}

func (n *Node) index() {
	if n.byKey == nil {
		n.byKey = map[string]*Node{}
	}
	for _, child := range n.Children[len(n.byKey):] {
		n.byKey[child.key] = child
	}
}

// Find returns the child with a key, or nil.
func (n *Node) Find(key string) *Node {
	if n.keyLengths&(1<<(uint(len(key))%64)) == 0 {
		return nil
	}
	if n.byKey != nil {
		return n.byKey[key]
	}
	for _, child := range n.Children {
		if child.key == key {
			return child
		}
	}
	return nil
}

// Clear makes the node and all below it absent.
func (n *Node) Clear() {
	n.Datum = Datum{}
	for _, child := range n.Children {
		child.Datum = Datum{}
		if child.Children != nil {
			child.Clear()
		}
	}
}

// Bind points the node at a decoded datum, and the nodes below it at its members.
func (n *Node) Bind(d Datum) {
	if n.Children == nil {
		n.Datum = d
		return
	}
	n.Clear()
	n.Datum = d
	if d.Kind() != Object {
		return
	}
	for key, member := range d.Children() {
		if child := n.Find(key); child != nil {
			child.Bind(member)
		}
	}
}

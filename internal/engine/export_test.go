package engine

import "github.com/mullion/mullion/record"

// Send gives a change straight to the task's shuffle, so that a benchmark can leave out decoding.
func (t *Task) Send(c *record.Change) error { return t.edges[0].sender.Send(c) }

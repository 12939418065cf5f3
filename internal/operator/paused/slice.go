package paused

// SliceRows and sliceBytes bound the rows that an operator reads or emits in one go.
const (
	SliceRows  = 256
	sliceBytes = 256 << 10
)

// A Slice counts the work since an operator last could pause. Its zero value is empty.
type Slice struct{ rows, bytes int }

// Add counts a row of that many bytes.
func (s *Slice) Add(bytes int) {
	s.rows++
	s.bytes += bytes
}

// Full reports whether it is time to pause.
func (s *Slice) Full() bool { return s.rows >= SliceRows || s.bytes >= sliceBytes }

package kafka

// A Record is a Kafka record. A nil Key or Value is null.
type Record struct {
	Topic             string
	Partition         int32
	Offset, Timestamp int64
	Key, Value        []byte
	Headers           []Header
}

// A Header is one header of a Kafka record.
type Header struct {
	Key   string
	Value []byte
}

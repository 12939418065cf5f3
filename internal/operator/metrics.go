package operator

// Metrics are those that a step's function adds to the process's own.
type Metrics interface {
	Counter(name string) Counter
	Gauge(name string) Gauge
}

// A Counter only goes up. Work that is redone after a failure counts again.
type Counter interface{ Add(float64) }

// A Gauge holds its last value.
type Gauge interface{ Set(float64) }

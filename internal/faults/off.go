//go:build !faults

package faults

// Pass marks that the process has reached a step.
func Pass(Step) {}

// Has reports whether a bug is switched on.
func Has(Bug) bool { return false }

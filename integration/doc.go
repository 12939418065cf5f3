// Package integration tests the real binary against a broker: kfake by
// default, and Apache Kafka with -kafka=apache. See docs/testing.md.
package integration

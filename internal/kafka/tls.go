package kafka

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
)

// A TLSFault is a failure of TLS that trying again would not cure.
type TLSFault int

// The faults.
const (
	// TLSUntrusted means that the server's certificate is not accepted.
	TLSUntrusted TLSFault = iota + 1
	// TLSRefused means that the server ended the handshake with an alert.
	TLSRefused
	// TLSNotSpoken means that the server answered TLS with something else.
	TLSNotSpoken
	// TLSExpected means that the server answered plain text with TLS.
	TLSExpected
)

// ClassifyTLS returns the fault that the error of a Kafka or HTTP request proves,
// or 0 if it proves none, and the part of the error that tells more.
func ClassifyTLS(err error) (fault TLSFault, cause error) {
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return TLSUntrusted, failure.Err
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "remote error" {
		// Go tells alerts apart only by their text. A server that is going down sends these.
		if alert := network.Err.Error(); alert == "tls: internal error" || alert == "tls: user canceled" {
			return 0, err
		}
		return TLSRefused, network.Err
	}
	if errors.As(err, new(tls.RecordHeaderError)) || errors.Is(err, http.ErrSchemeMismatch) {
		return TLSNotSpoken, err
	}
	// Neither franz-go nor net/http has a type for an alert in place of an answer.
	if text := err.Error(); strings.Contains(text, "tls alert record") ||
		strings.Contains(text, `malformed HTTP response "\x15\x03`) {
		return TLSExpected, err
	}
	return 0, err
}

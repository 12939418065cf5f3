package kafka

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// fatalErrors follow from the configuration or the data, so a retry would meet them again.
var fatalErrors = []error{
	kerr.InvalidSessionTimeout, kerr.InvalidTransactionTimeout, kerr.InconsistentGroupProtocol, kerr.InvalidGroupID,
	kerr.GroupMaxSizeReached, kerr.UnsupportedVersion, kerr.UnsupportedForMessageFormat,
	kerr.InvalidTopicException, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.PolicyViolation,
}

// IsFatal reports whether err is a broker's error that no retry cures.
func IsFatal(err error) bool {
	return IsUnauthorized(err) || slices.ContainsFunc(fatalErrors, func(fatal error) bool { return errors.Is(err, fatal) })
}

// IsUnauthorized reports whether err is for the lack of an ACL.
func IsUnauthorized(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.GroupAuthorizationFailed) ||
		errors.Is(err, kerr.TransactionalIDAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed)
}

package runtime

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/mullion/mullion/internal/kafka"
	"github.com/mullion/mullion/internal/kafka/fetch"
	"github.com/mullion/mullion/internal/runtime/cluster"
	"github.com/mullion/mullion/statestore"
)

// A finalError is one that another session would only repeat.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// verdicts are the broker's errors that follow from the configuration or the data.
var verdicts = []error{
	kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
	kerr.TransactionalIDAuthorizationFailed,
	kerr.InvalidSessionTimeout, kerr.InvalidTransactionTimeout, kerr.InconsistentGroupProtocol, kerr.InvalidGroupID,
	kerr.GroupMaxSizeReached, kerr.UnsupportedVersion, kerr.UnsupportedForMessageFormat,
	kerr.InvalidTopicException, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.PolicyViolation,
}

var errDamaged = errors.New("the local state is damaged")

// suspects are errors that a new session may cure, as by reading a topic's
// lowered size limit or a new password. If they come again soon, it has not.
var suspects = []error{kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.FencedInstanceID, fetch.ErrUnreadable, kafka.ErrDenied, errDamaged}

// strikes holds when each suspect was last seen.
type strikes map[error]time.Time

// repeated notes an error, and reports whether it is a suspect that came again.
func (s strikes) repeated(err error, now time.Time) bool {
	for _, suspect := range suspects {
		if errors.Is(err, suspect) {
			last := s[suspect]
			s[suspect] = now
			return now.Sub(last) < 2*time.Minute
		}
	}
	return false
}

func isFinal(err error) bool {
	if statestore.IsCorrupt(err) {
		return false
	}
	_, final := errors.AsType[finalError](err)
	_, refused := errors.AsType[*cluster.RefusalError](err)
	_, local := errors.AsType[*fs.PathError](err)
	return final || refused || local || slices.ContainsFunc(verdicts, func(verdict error) bool { return errors.Is(err, verdict) })
}

// prepareRecovery makes ready for the session after one that failed, or returns why there will be none.
func (in *instance) prepareRecovery(err error) error {
	if isFinal(err) || !in.reached {
		return err
	}
	damaged := statestore.IsCorrupt(err)
	if damaged {
		err = fmt.Errorf("%w: %w", errDamaged, err)
	}
	if in.strikes.repeated(err, time.Now()) {
		return err
	}
	if damaged {
		return in.discardStore(err)
	}
	return nil
}

// explain adds the way out to a final error.
func (in *instance) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case isDiskFull(err):
		return fmt.Errorf("the disk of state directory %s is full: %w. Nothing is lost: make room, and start again", in.dir.Path, err)
	case errors.Is(err, statestore.ErrNewerFormat):
		return fmt.Errorf("%w. Run the release that wrote it, or a later one", err)
	case errors.Is(err, kerr.FencedInstanceID):
		return fmt.Errorf("another process runs with instance id %q: %w. Give each its own kafka.instance_id and state directory", in.id(), err)
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return fmt.Errorf("the brokers refuse a kafka.session_timeout of %v: %w", in.plan.Config.Kafka.SessionTimeout, err)
	case errors.Is(err, kerr.InvalidRecord):
		return fmt.Errorf("%w. If the topic is compacted, every record needs a key", err)
	}
	return err
}

// isDiskFull goes by the text, which is all that Pebble's fatal errors keep of their cause.
func isDiskFull(err error) bool {
	return strings.Contains(err.Error(), syscall.ENOSPC.Error()) || strings.Contains(err.Error(), syscall.EDQUOT.Error())
}

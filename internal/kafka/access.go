// Package kafka takes Kafka clients through TLS and SASL, and says why when
// they do not get in.
//
// Certificates and secrets are read from their files for each new connection,
// so they can be replaced under a running process. No error holds a secret.
package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/mullion/mullion/config"
)

const handshakeTimeout = 30 * time.Second

// A Gate is what the clients of one cluster connect through. It is safe for concurrent use.
type Gate struct {
	tls     *config.TLS
	sasl    *config.SASL
	timeout time.Duration
	logger  *slog.Logger
	tokens  tokenCache

	// A broker often just hangs up. These tell how far any connection had come.
	encrypted, askedForCertificate, authenticating, connected atomic.Bool

	denial atomic.Pointer[denialError]
}

// New returns a Gate whose dials end after the timeout.
func New(kafka *config.Kafka, timeout time.Duration, logger *slog.Logger) *Gate {
	return &Gate{tls: kafka.TLS, sasl: kafka.SASL, timeout: timeout, logger: logger}
}

// Prepare reads every file and gets a token, so that a fault there is not taken for a broker's.
func (g *Gate) Prepare(ctx context.Context) error {
	if s := g.sasl; s != nil && !g.tls.On() && (s.Mechanism == config.Plain || s.Mechanism == config.OAuthBearer) {
		g.logger.Warn("without kafka.tls, this SASL mechanism sends its secret unencrypted", "mechanism", s.Mechanism)
	}
	_, err := g.tlsConfig()
	if err == nil && g.sasl != nil {
		_, err = g.credential(ctx)
	}
	return err
}

// Options returns what a client needs to connect through the gate.
func (g *Gate) Options() []kgo.Opt {
	options := []kgo.Opt{kgo.Dialer(g.dial), kgo.WithHooks(g)}
	if g.sasl != nil {
		options = append(options, kgo.SASL(g.mechanism()))
	}
	return options
}

func (g *Gate) tlsConfig() (*tls.Config, error) {
	c, err := g.tls.Config()
	if err != nil {
		return nil, &denialError{cause: "kafka." + err.Error()}
	}
	return c, nil
}

func (g *Gate) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c, err := g.tlsConfig()
	if err != nil {
		return nil, err
	}
	conn, err := (&net.Dialer{Timeout: g.timeout}).DialContext(ctx, network, address)
	if err != nil || c == nil {
		return conn, err
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if c.ServerName == "" {
		c.ServerName, _, _ = net.SplitHostPort(address) // it has been dialled
	}
	// Go's own choice would keep back a certificate from an authority that the
	// broker does not list, which would then seem to be missing.
	c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		g.askedForCertificate.Store(true)
		if len(c.Certificates) == 0 {
			return &tls.Certificate{}, nil
		}
		return &c.Certificates[0], nil
	}
	secure := tls.Client(conn, c)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	g.encrypted.Store(true)
	return secure, nil
}

// OnBrokerConnect hears the outcome of each connection, TLS and SASL included.
func (g *Gate) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err == nil {
		g.connected.Store(true)
	} else if denial := g.diagnose(err); denial != nil {
		g.denial.CompareAndSwap(nil, denial)
	} else if errors.Is(err, errNoToken) {
		g.logger.Warn("cannot authenticate a new connection; trying again", "error", err)
	}
}

// Denied returns the first ErrDenied that any client met, or nil.
func (g *Gate) Denied() error {
	if denial := g.denial.Load(); denial != nil {
		return denial
	}
	return nil
}

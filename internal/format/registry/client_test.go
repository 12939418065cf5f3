package registry

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/mullion/mullion/internal/kafka"
)

func writeFile(t *testing.T, content []byte) string {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, content, 0o600))
	return file
}

// startTLS returns a server's address, and files of its certificate and key.
func startTLS(t *testing.T, handler http.Handler, clients tls.ClientAuthType) (url, cert, key string) {
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: clients}, log.New(t.Output(), "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	private, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	return server.URL, writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
}

// startRaw answers whatever it is sent with these bytes, and returns its host and port.
func startRaw(t *testing.T, reply string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Read(make([]byte, 1))
			_, _ = io.WriteString(conn, reply)
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

// Fatal TLS alerts. Java answers plain text with the first.
const (
	internalError    = "\x15\x03\x03\x00\x02\x02\x50"
	userCanceled     = "\x15\x03\x03\x00\x02\x02\x5a"
	handshakeFailure = "\x15\x03\x03\x00\x02\x02\x28"
)

func TestTheAlertsOfAServerGoingDownAreAnOutage(t *testing.T) {
	for alert, refused := range map[string]bool{internalError: false, userCanceled: false, handshakeFailure: true} {
		c := newConsumer(t, "url: https://"+startRaw(t, alert), numberSource)
		if _, err := Check(t.Context(), c.client.config, c.sinks); isFatal(err) != refused || !strings.Contains(fmt.Sprint(err), "tls: ") {
			t.Errorf("%q: %v", alert, err)
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	fake := newFake(t)
	fake.SeedSchema("in", 1, 1, sr.Schema{Schema: numberSchema})
	guarded := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "right-secret" {
			http.Error(w, "you sent "+password, http.StatusUnauthorized)
			return
		}
		fake.Handler().ServeHTTP(w, r)
	})
	secure, cert, key := startTLS(t, guarded, tls.NoClientCert)
	mutual, _, _ := startTLS(t, fake.Handler(), tls.RequireAnyClientCert)
	choosy, _, _ := startTLS(t, fake.Handler(), tls.RequireAndVerifyClientCert)
	fill := strings.NewReplacer("SECURE", secure, "MUTUAL", mutual, "CHOOSY", choosy, "CERT", cert, "KEY", key, "ALERTING", "http://"+startRaw(t, internalError),
		"PLAIN_AS_TLS", strings.Replace(fake.URL(), "http", "https", 1), "TLS_AS_PLAIN", strings.Replace(secure, "https", "http", 1))

	for keys, want := range map[string]string{
		"url: SECURE, tls: {ca: CERT}, username: ann, password: right-secret": "",
		"url: MUTUAL, tls: {ca: CERT, cert: CERT, key: KEY}":                  "",
		"url: SECURE, tls: {ca: CERT}, username: ann, password: wrong-secret": `refuses the credentials of user "ann"`,
		"url: SECURE, tls: {ca: CERT}, username: ann, password_file: /secret": "schema_registry.password_file: cannot open",
		"url: SECURE, tls: {ca: CERT}":                                        "wants credentials",
		"url: SECURE":                                                         "certificate that is not trusted",
		"url: SECURE, tls: {ca: CERT, server_name: other.test}":               "not other.test",
		"url: MUTUAL, tls: {ca: CERT}":                                        "Check the client certificate",
		"url: CHOOSY, tls: {ca: CERT, cert: CERT, key: KEY}":                  "Check the client certificate",
		"url: PLAIN_AS_TLS":                                                   "does not speak TLS",
		"url: TLS_AS_PLAIN":                                                   "HTTP request to an HTTPS server",
		"url: ALERTING":                                                       "expects TLS",
	} {
		t.Run(keys, func(t *testing.T) {
			c := newConsumer(t, fill.Replace(keys), numberSource)
			got := c.read(t, &kafka.Record{Value: wire("#1 7")})
			if want == "" && got != "+[7]" || want != "" && !strings.HasPrefix(got, "fatal:") || !strings.Contains(got, want) {
				t.Errorf("read %s", got)
			}
			if strings.Contains(got+c.log.String(), "secret") {
				t.Errorf("a secret is shown: %s %s", got, &c.log)
			}
		})
	}
}

func TestThePasswordFileMayBeReplaced(t *testing.T) {
	fake := newFake(t)
	var sent atomic.Value
	fake.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		sent.Store(password)
		return false
	})
	file := writeFile(t, nil)
	c := newConsumer(t, "url: "+fake.URL()+", username: ann, password_file: "+file, numberSource)
	for i, password := range []string{"old", "new"} {
		must(t, os.WriteFile(file, []byte(password+"\n"), 0o600))
		if c.read(t, &kafka.Record{Value: wire(fmt.Sprint("#", i+1))}); sent.Load() != password {
			t.Errorf("sent %q, want %q", sent.Load(), password)
		}
	}
}

const protobufSink = numberSource + "\nsinks: [{topic: out, format: protobuf}]"

func TestAUserWhoMayOnlyReadUsesARegisteredSchema(t *testing.T) {
	fake := newFake(t)
	c := newConsumer(t, "url: "+fake.URL(), protobufSink)
	var readOnly atomic.Bool
	fake.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		forbidden := readOnly.Load() && (r.URL.Path == "/subjects" || r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/versions"))
		if forbidden {
			w.WriteHeader(http.StatusForbidden)
		}
		return forbidden
	})
	for _, step := range []struct {
		readOnly bool
		want     string
	}{{true, "forbids POST"}, {false, "<nil>"}, {true, "<nil>"}} {
		readOnly.Store(step.readOnly)
		if _, err := c.client.Register(t.Context(), []Source{c.source}, c.sinks); !strings.Contains(fmt.Sprint(err), step.want) {
			t.Errorf("%+v: %v", step, err)
		}
	}
	if findings, err := Check(t.Context(), c.client.config, c.sinks); err != nil || !strings.Contains(findings[0], "forbids listing") {
		t.Errorf("check: %q, %v", findings, err)
	}
}

func TestAnIncompatibleSchemaIsRefusedWithTheReason(t *testing.T) {
	fake := newFake(t)
	fake.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case strings.HasPrefix(r.URL.Path, "/compatibility/"):
			answer(200, `{"is_compatible":false,"messages":["n was a string, some-secret"]}`)(w, r)
		case r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/versions"):
			answer(409, `{"error_code":409,"message":"n was a string, some-secret"}`)(w, r)
		default:
			return false
		}
		return true
	})
	c := newConsumer(t, "url: "+fake.URL()+", username: ann, password: some-secret", protobufSink)
	_, running := c.client.Register(t.Context(), []Source{c.source}, c.sinks)
	_, checking := Check(t.Context(), c.client.config, c.sinks)
	for _, err := range []error{running, checking} {
		if text := fmt.Sprint(err); !strings.Contains(text, "incompatible with the subject out-value") || !strings.Contains(text, "n was a string, [redacted]") {
			t.Error(text)
		}
	}
}

func TestADeletedVersionKeepsItsFieldNumbers(t *testing.T) {
	fake := newFake(t)
	fake.SeedSchema("out-value", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message Value { int64 gone = 1; }`})
	c := newConsumer(t, "url: "+fake.URL(), protobufSink)
	_, err := c.client.api.DeleteSubject(t.Context(), "out-value", sr.SoftDelete)
	must(t, err)
	_, err = c.client.Register(t.Context(), []Source{c.source}, c.sinks)
	must(t, err)
	if latest, _ := fake.GetSchema("out-value", 2); !strings.Contains(latest.Schema.Schema, "n = 2;") {
		t.Errorf("registered %q", latest.Schema.Schema)
	}
}

func TestCheckDoesNotWait(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	c := newConsumer(t, "url: http://"+listener.Addr().String(), numberSource)
	if _, err := Check(t.Context(), c.client.config, c.sinks); !strings.Contains(fmt.Sprint(err), "cannot reach the schema registry") {
		t.Error(err)
	}
}

func TestAnAnswerThatRepeatsTheCredentialsIsRedacted(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		http.Error(w, "got "+r.Header.Get("Authorization")+" for "+password, http.StatusBadRequest)
	}))
	t.Cleanup(echo.Close)
	c := newConsumer(t, "url: "+echo.URL+", username: ann, password: some-secret", numberSource)
	if got := c.read(t, &kafka.Record{Value: wire("#1 7")}); !strings.Contains(got, "got Basic [redacted] for [redacted]") {
		t.Errorf("read %s", got)
	}
}

func TestEveryFormOfAnswerIsRedacted(t *testing.T) {
	for _, reply := range []string{
		`some"secret` + "\r\n\r\n",
		"HTTP/1.0 400 No\r\n\r\n" + `{"detail":"some\"secret"}`,
		"HTTP/1.0 503 No\r\n\r\n" + `{"message":"some\"secret"}`,
	} {
		c := newConsumer(t, "url: http://"+startRaw(t, reply)+`, username: ann, password: 'some"secret'`, numberSource)
		if _, err := Check(t.Context(), c.client.config, c.sinks); !strings.Contains(fmt.Sprint(err), "[redacted]") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", reply, err)
		}
	}
}

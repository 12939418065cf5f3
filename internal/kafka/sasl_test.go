package kafka

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mullion/mullion/config"
)

func TestTokensAreSharedRenewedAndOutlastAnOutage(t *testing.T) {
	var issued, status atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(int(status.Load()))
		if status.Load() == http.StatusOK {
			fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":3600}`, issued.Add(1))
		}
	}))
	defer server.Close()
	c := NewConnector(&config.Kafka{SASL: &config.SASL{
		Mechanism: config.OAuthBearer, TokenURL: server.URL, ClientID: "orders", ClientSecret: config.NewSecret("secret"),
		Extensions: []config.Named[string]{{Name: config.Name{Text: "logicalCluster"}, Value: "c1"}},
	}}, "test", slog.New(slog.DiscardHandler))

	for i, step := range []struct {
		after  time.Duration
		status int32
		token  string
		err    error
	}{
		{0, http.StatusOK, "token-1", nil},
		{20 * time.Minute, http.StatusOK, "token-1", nil},
		{20 * time.Minute, http.StatusOK, "token-2", nil},
		{40 * time.Minute, http.StatusServiceUnavailable, "token-2", nil},
		{20 * time.Minute, http.StatusServiceUnavailable, "", errNoToken},
		{0, http.StatusUnauthorized, "", ErrDenied},
		{0, http.StatusOK, "token-3", nil},
	} {
		status.Store(step.status)
		c.tokens.renewAt, c.tokens.expires = c.tokens.renewAt.Add(-step.after), c.tokens.expires.Add(-step.after)
		_, login, err := c.mechanism().Authenticate(t.Context(), "")
		if !errors.Is(err, step.err) || err == nil &&
			!strings.Contains(string(login), "Bearer "+step.token+"\x01logicalCluster=c1") {
			t.Errorf("step %d: got %q, %v; want %q, %v", i, login, err, step.token, step.err)
		}
	}
}

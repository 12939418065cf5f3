package monitor

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// A Server answers /metrics, /healthz and /readyz.
type Server struct {
	// Address is the one that was bound.
	Address string
	http    *http.Server
}

// Serve starts a server. ready returns why the instance is not working, or nil.
func Serve(address string, m *Metrics, ready func() error) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics: %w. Choose another address with --listen or http.listen", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	// A restart cures neither a long restore nor a broker outage, so these are healthy.
	mux.HandleFunc("GET /healthz", probe(func() error { return nil }))
	mux.HandleFunc("GET /readyz", probe(ready))
	s := &Server{Address: listener.Addr().String(), http: &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}}
	go func() { _ = s.http.Serve(listener) }() // it ends with Close
	return s, nil
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}

// Close stops the server.
func (s *Server) Close() error { return s.http.Close() }

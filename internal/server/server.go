// Package server shows a running instance over HTTP: probes, Prometheus
// metrics, a status page, and with a token its state. Labels and the page hold
// only names from the pipeline file, counts and times, never a record's contents.
package server

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/mullion/mullion/internal/plan/manifest"
	"github.com/mullion/mullion/internal/plan/physical"
	"github.com/mullion/mullion/internal/runtime"
	"github.com/mullion/mullion/internal/runtime/metrics"
	"github.com/mullion/mullion/internal/server/lookup"
)

//go:embed page
var page embed.FS

// contentPolicy lets the page load and reach nothing but this server.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// An Instance is what the server shows. Its functions are called concurrently.
type Instance struct {
	Plan *physical.Plan
	// Layout has the names of a first run until the instance has read the stored ones.
	Layout  func() *manifest.Layout
	Metrics *metrics.Metrics
	// ID may be empty until the instance has reached Kafka.
	ID func() string
	// Ready returns why the instance is not working, or nil.
	Ready func() error
	// FetchTasks asks Kafka for the status of the tasks of all instances.
	FetchTasks func(context.Context) ([]Partition, error)
	LookUp     func(context.Context, *lookup.Query) (*lookup.Answer, error)
}

// Serve shows an instance at its http.listen, unless that is empty. It is for runtime.Options.Serve.
func Serve(running *runtime.Instance) (stop func(), err error) {
	in := Instance{
		Plan: running.Plan(), Metrics: running.Metrics(), ID: running.ID, Ready: running.Ready,
		Layout:     lastLayout(running),
		FetchTasks: func(ctx context.Context) ([]Partition, error) { return fetchTasks(ctx, running.Membership()) },
		LookUp: func(ctx context.Context, q *lookup.Query) (*lookup.Answer, error) {
			return lookUp(ctx, running.Membership(), running.ID(), q)
		},
	}
	if in.Plan.Runtime.HTTP.Listen == "" {
		return func() {}, nil
	}
	if _, err := in.Plan.Runtime.HTTP.ReadToken(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", in.Plan.Runtime.HTTP.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics: %w. Choose another address with --listen or http.listen", err)
	}
	s := &http.Server{
		Handler: routes(in), ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
	}
	go func() { _ = s.Serve(listener) }() // it ends with Close
	running.Logger().Info("listening", "address", listener.Addr().String())
	return func() { _ = s.Close() }, nil
}

// lastLayout returns a function that gives the layout of the instance's session, and between sessions the last one.
func lastLayout(running *runtime.Instance) func() *manifest.Layout {
	var last atomic.Pointer[manifest.Layout]
	last.Store(manifest.New(running.Plan(), manifest.Sizes{}))
	return func() *manifest.Layout {
		if m := running.Membership(); m != nil {
			last.Store(m.View().Layout)
		}
		return last.Load()
	}
}

func routes(in Instance) http.Handler {
	in.Metrics.ExportReadiness(func() bool { return in.Ready() == nil })

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(in.Metrics.Gatherer(), promhttp.HandlerOpts{}))
	// A restart cures neither a long restore nor a broker outage, so these are healthy.
	mux.HandleFunc("GET /healthz", probe(func() error { return nil }))
	mux.HandleFunc("GET /readyz", probe(in.Ready))
	mux.Handle("GET /status", newStatusHandler(in))
	mux.Handle("GET /state/{step...}", newStateHandler(in))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, page, "page/status.html")
	})
	mux.Handle("GET /page/", http.FileServerFS(page))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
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

// writeJSON leaves < and & as a sink would write them. No browser takes the answer for a page.
func writeJSON[T *Status | *lookup.Answer | *lookup.Error](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // the client has gone
}

// Command compare measures Mullion beside Flink, Kafka Streams and the floor,
// Kafka to Kafka and exactly once. docs/performance.md gives the method.
//
// It runs inside this module, on Linux. Each finished run is appended to
// results.jsonl, and a run that the file already holds is not repeated.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(log.Ltime)
	o, err := parseOptions(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, o)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options) error {
	results, err := openResults(o.out)
	if err != nil {
		return err
	}
	if !o.render {
		jobs := o.jobs()
		if o.again {
			if err := results.forget(jobs); err != nil {
				return err
			}
		}
		err = measureAll(ctx, o, slices.DeleteFunc(jobs, results.holds), results)
	}
	return errors.Join(err, render(o.out, results.all, os.Stdout))
}

// measureAll carries on after a failed job, so that one engine's trouble does
// not cost a night's series.
func measureAll(ctx context.Context, o options, jobs []job, results *resultFile) (err error) {
	if len(jobs) == 0 {
		return nil
	}
	l, err := openLab(ctx, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()

	failures := 0
	for i, j := range jobs {
		log.Printf("%d of %d: %s, run %d", i+1, len(jobs), j.series, j.Run)
		r := result{job: j, Started: time.Now().UTC().Truncate(time.Second)}
		r.Figures, err = modes[j.Mode].measure(ctx, l, j)
		if ctx.Err() != nil {
			return errors.New("interrupted; the same command, without -again, resumes")
		}
		if err != nil {
			failures++
			r.Figures, r.Failure = nil, err.Error()
			log.Print("failed: ", err)
		} else {
			log.Printf("done in %s: %s", time.Since(r.Started).Round(time.Second), r.Figures)
		}
		if err := results.add(r); err != nil {
			return err
		}
	}
	if failures > 0 {
		return fmt.Errorf("%d of %d runs failed; the same command tries them again", failures, len(jobs))
	}
	return nil
}

// Command kafka starts real Apache Kafka on loopback for development, prints
// its address, and stops on an interrupt or after a set time.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/mullion/mullion/internal/testutil/kraft"
)

func main() {
	options := kraft.Options{Settings: map[string]string{}}
	lifetime := flag.Duration("for", time.Hour, "stop after this long")
	flag.IntVar(&options.Nodes, "nodes", 1, "how many nodes, 1 or 3")
	flag.IntVar(&options.TransactionVersion, "transaction-version", 2, "the feature transaction.version, 1 or 2")
	flag.BoolVar(&options.Fast, "fast", false, "use the optimising compiler and a larger heap, for heavy loads")
	flag.Func("set", "a broker setting, as `key=value`; may be repeated", func(setting string) error {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return fmt.Errorf("%q is not of the form key=value", setting)
		}
		options.Settings[key] = value
		return nil
	})
	flag.Parse()
	if err := serve(options, *lifetime); err != nil {
		log.Fatal(err)
	}
}

func serve(options kraft.Options, lifetime time.Duration) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cluster, err := kraft.Start(ctx, options)
	if err != nil {
		return err
	}
	fmt.Println(strings.Join(cluster.Brokers(), ","))
	log.Printf("Apache Kafka %s is ready; it stops, and its data is deleted, in %s", kraft.Version, lifetime)
	select {
	case <-ctx.Done():
	case <-time.After(lifetime):
	}
	return cluster.Close()
}

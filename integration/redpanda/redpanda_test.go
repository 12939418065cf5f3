// Package redpanda runs the integration tests on a Redpanda container. It is a
// module of its own, so that users of Mullion do not depend on testcontainers.
package redpanda

import (
	"flag"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

var imageFlag = flag.String("image", "", "the Redpanda image; by default that of deploy/compose.yaml")

// settings are the cluster properties that match those of the tests' Apache Kafka.
var settings = []string{
	"auto_create_topics_enabled false",
	"group_min_session_timeout_ms 500",
	"abort_timed_out_transactions_interval_ms 1000",
	"log_retention_ms -1", // tests write records whose timestamps are years old
}

func TestIntegrationSuite(t *testing.T) {
	if output, err := exec.Command("docker", "version", "--format={{.Server.Version}}").CombinedOutput(); err != nil {
		t.Skipf("the tests did NOT run on Redpanda, since there is no Docker engine: %v: %s", err, output)
	}
	suite := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-timeout=15m", "./integration", "-kafka", start(t))
	suite.Dir, suite.Stdout, suite.Stderr = "../..", os.Stdout, os.Stderr
	if err := suite.Run(); err != nil {
		t.Fatal(err)
	}
}

// start returns the address of a broker that lives as long as the test.
func start(t *testing.T) string {
	// A broker must know at its start which address to advertise.
	address := freeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	const kafkaPort = "9092/tcp"
	broker, err := testcontainers.Run(t.Context(), image(t),
		testcontainers.WithCmd("redpanda", "start", "--mode=dev-container", "--smp=1", "--memory=3G",
			"--kafka-addr=0.0.0.0:9092", "--advertise-kafka-addr="+address),
		testcontainers.WithExposedPorts(kafkaPort),
		testcontainers.WithHostConfigModifier(func(config *container.HostConfig) {
			config.PortBindings = network.PortMap{network.MustParsePort(kafkaPort): {{HostIP: netip.MustParseAddr(host), HostPort: port}}}
		}),
		testcontainers.WithWaitStrategyAndDeadline(2*time.Minute,
			wait.ForLog("Successfully started Redpanda!"),
			wait.ForListeningPort(kafkaPort)),
	)
	testcontainers.CleanupContainer(t, broker)
	if err != nil {
		t.Fatal(err)
	}
	for _, setting := range settings {
		status, output, err := broker.Exec(t.Context(), append([]string{"rpk", "cluster", "config", "set", "--"}, strings.Fields(setting)...))
		if err != nil {
			t.Fatal(err)
		}
		if text, _ := io.ReadAll(output); status != 0 {
			t.Fatalf("setting %s: %s", setting, text)
		}
	}
	return address
}

func image(t *testing.T) string {
	if *imageFlag != "" {
		return *imageFlag
	}
	compose, err := os.ReadFile("../../deploy/compose.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(regexp.MustCompile(`redpandadata/redpanda:\S+`).Find(compose))
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

package proxy_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/mullion/mullion/internal/testutil/proxy"
)

func start(t *testing.T) (*kfake.Cluster, *proxy.Proxy, *kadm.Client) {
	cluster := kfake.MustCluster(kfake.NumBrokers(3))
	t.Cleanup(cluster.Close)
	p, err := proxy.Start(cluster.ListenAddrs())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(p.Brokers()[0]), kgo.RequestRetries(0))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(admin.Close)
	return cluster, p, admin
}

func TestClientLearnsOnlyTheProxy(t *testing.T) {
	_, p, admin := start(t)
	brokers, err := admin.ListBrokers(t.Context())
	if err != nil || len(brokers) != 3 {
		t.Fatalf("brokers %v, error %v", brokers, err)
	}
	for _, broker := range brokers {
		if address := fmt.Sprintf("%s:%d", broker.Host, broker.Port); !slices.Contains(p.Brokers(), address) {
			t.Errorf("the client was told %s, which is none of %v", address, p.Brokers())
		}
	}
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		name                string
		verdict             proxy.Verdict
		delivered, answered bool
	}{
		{"pass", proxy.Pass, true, true},
		{"refuse", proxy.Refuse, false, false},
		{"lose response", proxy.LoseResponse, true, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			cluster, p, admin := start(t)
			p.Apply(c.verdict, kmsg.CreateTopics)
			_, err := admin.CreateTopic(t.Context(), 1, 1, nil, "a")
			if delivered := cluster.TopicInfo("a") != nil; delivered != c.delivered || (err == nil) != c.answered {
				t.Errorf("delivered %t, error %v", delivered, err)
			}
		})
	}
}

func TestHeldRequestGoesOnWhenTheRuleChanges(t *testing.T) {
	cluster, p, admin := start(t)
	held := p.Apply(proxy.Hold, kmsg.CreateTopics)
	done := make(chan error, 1)
	go func() {
		_, err := admin.CreateTopic(t.Context(), 1, 1, nil, "a")
		done <- err
	}()
	for held.Load() == 0 && len(done) == 0 {
		time.Sleep(time.Millisecond)
	}
	if cluster.TopicInfo("a") != nil {
		t.Fatal("a held request was delivered")
	}
	p.SetRule(nil)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}

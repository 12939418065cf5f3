//go:build deploy && linux

package deploy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/mullion/mullion/internal/testutil/rig"
)

const prometheusAddress = "127.0.0.1:9090"

type rule struct{ Alert, Expr string }

func alerts(t *testing.T) []rule {
	var file struct{ Groups [1]struct{ Rules []rule } }
	rig.Must(t, yaml.Unmarshal(read(t, "monitoring/alerts.yaml"), &file))
	rig.Must(t, rig.Unless(len(file.Groups[0].Rules) > 0, "there are no alerts"))
	return file.Groups[0].Rules
}

// panelQueries are the dashboard's queries, as Grafana would send them for a pipeline.
func panelQueries(t *testing.T, pipeline string) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	rig.Must(t, json.Unmarshal(read(t, "monitoring/dashboard.json"), &dashboard))
	variables := strings.NewReplacer("$namespace", ".*", "$pipeline", pipeline, "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	rig.Must(t, rig.Unless(len(queries) > 0, "the dashboard has no queries"))
	return queries
}

func TestEveryAlertIsTestedAndExplained(t *testing.T) {
	for _, path := range []string{"monitoring/alerts_test.yaml", "../docs/monitoring.md"} {
		for _, rule := range alerts(t) {
			if !bytes.Contains(read(t, path), []byte(rule.Alert)) {
				t.Errorf("%s does not mention %s", path, rule.Alert)
			}
		}
	}
}

// startPrometheus starts one that finds the pod through the API server. Its
// configuration is the shipped one, with credentials and shorter intervals.
func startPrometheus(p *pod) {
	t, dir := p.t, p.t.TempDir()
	p.kubectl("patch", "pod", p.Metadata.Name, "--subresource=status", "--type=merge",
		"--patch", fmt.Sprintf(`{"status": {"phase": "Running", "podIP": %q}}`, podIP))
	config := strings.NewReplacer(
		"- role: pod\n", "- role: pod\n        kubeconfig_file: "+p.kubeconfig+"\n",
		"scrape_interval: 15s", "scrape_interval: 1s",
	).Replace(string(read(t, "monitoring/prometheus.yaml"))) + "global: {evaluation_interval: 1s}\n"
	write(t, filepath.Join(dir, "alerts.yaml"), read(t, "monitoring/alerts.yaml"), 0o644)
	serve(t, exec.Command("prometheus", "--web.listen-address", prometheusAddress, "--storage.tsdb.path", filepath.Join(dir, "data"),
		"--config.file", write(t, filepath.Join(dir, "prometheus.yaml"), []byte(config), 0o644)))
}

func expectEveryPanelToDraw(p *pod) {
	for _, query := range panelQueries(p.t, p.Metadata.Labels["app.kubernetes.io/instance"]) {
		awaitSeries(p.t, query)
	}
}

func awaitSeries(t *testing.T, query string) {
	t.Helper()
	eventually(t, query, func() error {
		body, err := get("http://" + prometheusAddress + "/api/v1/query?query=" + url.QueryEscape(query))
		if err != nil {
			return err
		}
		var answer struct {
			Data struct{ Result []json.RawMessage }
		}
		rig.Must(t, json.Unmarshal(body, &answer))
		return rig.Unless(len(answer.Data.Result) > 0, "it has no series")
	})
}

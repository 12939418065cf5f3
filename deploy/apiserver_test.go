//go:build deploy && linux

package deploy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/mullion/mullion/internal/testutil/rig"
)

// newCertificate returns the PEM files of a self-signed certificate for loopback and the names.
func newCertificate(t *testing.T, names ...string) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Must(t, err)
	template := &x509.Certificate{DNSNames: names, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = "test"
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	rig.Must(t, err)
	private, err := x509.MarshalECPrivateKey(key)
	rig.Must(t, err)
	save := func(kind string, der []byte) string {
		return write(t, filepath.Join(t.TempDir(), "pem"), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
	}
	return save("CERTIFICATE", cert), save("EC PRIVATE KEY", private)
}

const kubeconfigText = `
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`

// startAPIServer starts etcd and kube-apiserver, and returns the kubeconfig file.
func startAPIServer(t *testing.T) string {
	dir, token := t.TempDir(), rand.Text()
	cert, key := newCertificate(t)
	const etcd = "http://127.0.0.1:2379"
	serve(t, exec.Command("etcd", "--data-dir", filepath.Join(dir, "etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd))
	serve(t, exec.Command("kube-apiserver", "--etcd-servers", etcd,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.0.0.0/24", "--tls-cert-file", cert, "--tls-private-key-file", key,
		"--service-account-issuer=test", "--service-account-key-file", key, "--service-account-signing-key-file", key,
		"--token-auth-file", write(t, filepath.Join(dir, "tokens"), []byte(token+",admin,1,system:masters\n"), 0o600),
		// So that it is Pod Security that refuses a privileged pod, and not validation.
		"--allow-privileged"))
	kubeconfig := write(t, filepath.Join(dir, "kubeconfig"), fmt.Appendf(nil, kubeconfigText, cert, token), 0o600)
	eventually(t, "the API server", func() error {
		_, err := namespace{t, kubeconfig, "default"}.try(nil, "get", "--raw=/readyz")
		return err
	})
	return kubeconfig
}

type namespace struct {
	t                *testing.T
	kubeconfig, name string
}

func restrictedNamespace(t *testing.T, kubeconfig, name string) namespace {
	n := namespace{t, kubeconfig, name}
	n.kubectl("create", "namespace", name)
	n.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/warn=restricted")
	n.kubectl("create", "serviceaccount", "default") // no controller runs to do it
	return n
}

func (n namespace) try(input []byte, args ...string) ([]byte, error) {
	return output(input, "kubectl", append(args, "--kubeconfig", n.kubeconfig, "--namespace", n.name,
		"--cache-dir", n.kubeconfig+"-cache", "--warnings-as-errors")...)
}

func (n namespace) kubectl(args ...string) []byte {
	n.t.Helper()
	text, err := n.try(nil, args...)
	rig.Must(n.t, err)
	return text
}

func (n namespace) get(kind, name string, into any) {
	n.t.Helper()
	rig.Must(n.t, json.Unmarshal(n.kubectl("get", kind, name, "--output=json"), into))
}

func (n namespace) configMap(name string) map[string]string {
	var object struct{ Data map[string]string }
	n.get("configmap", name, &object)
	return object.Data
}

func (n namespace) secret(name string) map[string]string {
	var object struct{ Data map[string][]byte }
	n.get("secret", name, &object)
	values := map[string]string{}
	for key, value := range object.Data {
		values[key] = string(value)
	}
	return values
}

// podManifest is the first pod of a StatefulSet, as its controller would write it.
func (n namespace) podManifest(statefulSet string) []byte {
	var set struct {
		Spec struct {
			Template             struct{ Metadata, Spec map[string]any }
			VolumeClaimTemplates []struct{ Metadata struct{ Name string } }
		}
	}
	n.get("statefulset", statefulSet, &set)
	template, name := set.Spec.Template, statefulSet+"-0"
	template.Metadata["name"] = name
	for _, claim := range set.Spec.VolumeClaimTemplates {
		template.Spec["volumes"] = append(template.Spec["volumes"].([]any), map[string]any{
			"name": claim.Metadata.Name, "persistentVolumeClaim": map[string]string{"claimName": claim.Metadata.Name + "-" + name},
		})
	}
	manifest, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Pod", "metadata": template.Metadata, "spec": template.Spec})
	rig.Must(n.t, err)
	return manifest
}

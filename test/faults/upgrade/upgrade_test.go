//go:build faults

// Package upgrade_test holds the faults that need Pods and a Service.
package upgrade_test

import (
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/test/cluster"
	"checkrein.dev/checkrein/test/faults"
)

func TestMain(m *testing.M) { cluster.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFieldReport4ARollingUpgradeFailsNoCallOfAPlainClient(t *testing.T) {
	c := cluster.Shared(t)
	c.Jev.Set(faults.SoundJev())
	c.Load(t, faults.Resources(20*time.Second))
	team := c.NewNamespace(t)
	agent := plainClient(t, c, c.Agent(t, team, "agent").Pod)
	c.Bind(t, "system:serviceaccount:"+team+":agent", team, "confirmer")

	// Ten stories make thirteen calls.
	began := time.Now()
	traffic := faults.Start(t, faults.Plan{Routes: []*guard.Client{agent, agent, agent}, Stories: faults.Mixed, Rate: 155, AtOnce: 96})
	traffic.Next(t, 200)
	c.Helm(t, "upgrade", "checkrein", cluster.Chart(t), "--reuse-values", "--set", "podAnnotations.upgraded=yes")
	c.Replicas(t)
	if !testing.Short() {
		c.Helm(t, "rollback", "checkrein")
		c.Replicas(t)
	}
	traffic.Next(t, 200)
	exchanges := traffic.Stop()
	t.Logf("%.0f calls a second", float64(len(exchanges))/time.Since(began).Seconds())

	faults.All(t, exchanges, "all are served", faults.Exchange.Served)
	services := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.System, Name: "services"}}
	c.Refresh(t, services)
	faults.AuditStore(t, string(services.Data["url"]), exchanges, 0)
}

// plainClient calls through the relay's second port. On the first, net/http would hide a dropped connection by sending
// the call again.
func plainClient(t *testing.T, c *cluster.Cluster, pod *corev1.Pod) *guard.Client {
	t.Helper()
	transport, err := rest.TransportFor(c.Config)
	must(t, err)
	relay, err := url.Parse(fmt.Sprintf("%s/api/v1/namespaces/%s/pods/%s:8081/proxy", c.Config.Host, pod.Namespace, pod.Name))
	must(t, err)
	local := httptest.NewServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(relay) }})
	t.Cleanup(local.Close)
	client, err := guard.New(guard.Config{URL: local.URL, RetryFor: -1})
	must(t, err)
	return client
}

package cluster

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"checkrein.dev/checkrein/test/fakejev"
	"checkrein.dev/checkrein/test/postgres"
)

// startServices runs PostgreSQL and the fake Jev on this machine, since a test cluster may have no way to pull images.
func (c *Cluster) startServices(t testing.TB) {
	t.Helper()
	c.Jev = fakejev.New(fakejev.Script{})
	jev := c.serve(t, c.Jev)
	c.Jev.URL = jev.URL
	database, err := postgres.Launch(net.JoinHostPort(c.testHost(t), "0"))
	must(t, err)
	c.Postgres = database
	cleanups = append(cleanups, database.Close, jev.Config.Close)
}

// Serve answers Pods with a handler until the test ends, and returns its URL.
func (c *Cluster) Serve(t testing.TB, handler http.Handler) string {
	t.Helper()
	server := c.serve(t, handler)
	t.Cleanup(server.Close)
	return server.URL
}

func (c *Cluster) serve(t testing.TB, handler http.Handler) *httptest.Server {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(c.testHost(t), "0"))
	must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	return server
}

// testHost is this machine's address as Pods see it: by default, its own end of the route to a node.
func (c *Cluster) testHost(t testing.TB) string {
	t.Helper()
	if host := os.Getenv("CHECKREIN_TEST_HOST"); host != "" {
		return host
	}
	var nodes corev1.NodeList
	must(t, c.Client.List(t.Context(), &nodes))
	for _, node := range nodes.Items {
		for _, address := range node.Status.Addresses {
			if address.Type == corev1.NodeInternalIP {
				route, err := net.Dial("udp", net.JoinHostPort(address.Address, "9")) // It sends nothing.
				must(t, err)
				route.Close()
				return route.LocalAddr().(*net.UDPAddr).IP.String()
			}
		}
	}
	t.Fatal("no node has an address: set TEST_HOST to one at which Pods reach this machine")
	return ""
}

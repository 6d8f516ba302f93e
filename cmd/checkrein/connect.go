package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs with an OIDC auth-provider
	"k8s.io/client-go/transport"

	"checkrein.dev/checkrein/webhook/operator"
	"checkrein.dev/checkrein/webhook/operator/tunnel"
)

// connectFlags find the operator's API: at --server with a token, or else in the kubeconfig's cluster.
type connectFlags struct {
	kube   kubeFlags
	server string
	caFile string
}

func (c *connectFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.server, "server", "",
		"URL of the operator's port, used with $CHECKREIN_ADMIN_TOKEN (default: $CHECKREIN_SERVER, or else the kubeconfig's cluster)")
	cmd.Flags().StringVar(&c.caFile, "server-ca", "", "PEM file of the CA that signed the certificate of --server (default: the system's)")
	c.kube.addTo(cmd)
}

// serverURL is empty when the kubeconfig is to be used.
func (c *connectFlags) serverURL() string {
	if c.kube.kubeconfig != "" || c.kube.context != "" {
		return c.server // a cluster named on the command line goes before the environment
	}
	return cmp.Or(c.server, os.Getenv("CHECKREIN_SERVER"))
}

// connect returns a client that works until ctx ends.
func (c *connectFlags) connect(ctx context.Context) (*operator.Client, error) {
	if server := c.serverURL(); server != "" {
		return c.connectDirectly(server)
	}
	config, err := c.kube.config()
	if err != nil {
		return nil, errors.Join(err, errors.New("for a server started with -f, pass --server http://127.0.0.1:8081"))
	}
	base, through, err := tunnel.Open(ctx, config, c.kube.system)
	if err != nil {
		return nil, err
	}
	return operator.NewClient(base, through)
}

func (c *connectFlags) connectDirectly(server string) (*operator.Client, error) {
	token := strings.TrimSpace(os.Getenv("CHECKREIN_ADMIN_TOKEN"))
	if token == "" {
		return nil, errors.New("set CHECKREIN_ADMIN_TOKEN to the token that `checkrein serve -f` was given or printed, " +
			"or to a Kubernetes bearer token for a server in a cluster")
	}
	trusting, err := transport.New(&transport.Config{TLS: transport.TLSConfig{CAFile: c.caFile}})
	if err != nil {
		return nil, err
	}
	return operator.NewClient(server, operator.Bearer{Token: token, Next: trusting})
}

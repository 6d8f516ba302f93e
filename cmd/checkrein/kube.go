package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"checkrein.dev/checkrein/api/v1alpha1"
	"checkrein.dev/checkrein/controllers"
)

// kubeFlags find a cluster, as kubectl's flags do, and Checkrein within it.
type kubeFlags struct {
	kubeconfig string
	context    string
	// system is the namespace in which Checkrein is installed.
	system string
}

func (k *kubeFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&k.kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG or ~/.kube/config)")
	cmd.Flags().StringVar(&k.context, "context", "", "kubeconfig context (default: the current one)")
	cmd.Flags().StringVar(&k.system, "system-namespace", v1alpha1.DefaultNamespace, "namespace in which Checkrein is installed")
}

func (k *kubeFlags) config() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: k.context}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: set KUBECONFIG or pass --kubeconfig")
	}
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config.UserAgent = "checkrein/" + version
	return config, nil
}

// client is for commands, which read straight from the API server.
func (k *kubeFlags) client() (client.Client, error) {
	config, err := k.config()
	if err != nil {
		return nil, err
	}
	config.QPS, config.Timeout = -1, 30*time.Second
	log.SetLogger(logr.Discard())
	return client.New(config, client.Options{Scheme: controllers.Scheme()})
}

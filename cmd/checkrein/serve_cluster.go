package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
)

type clusterFlags struct{}

func (*clusterFlags) addTo(*cobra.Command) {}

// openCluster feeds the engine from the API server. r.flags.kube finds the cluster, and r.flags.policies.trusted
// has --trusted-namespaces. Metrics go to controller-runtime's registry, which serve exposes itself.
func openCluster(context.Context, *replica) (*host, error) {
	return nil, errors.New("give the files to serve with -f")
}

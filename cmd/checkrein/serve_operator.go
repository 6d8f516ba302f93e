package main

import (
	"fmt"
	"net"
	"net/http"
	"os"

	"checkrein.dev/checkrein/webhook/operator"
)

// newOperatorHandler returns what the operator's port serves.
func newOperatorHandler(r *replica, h *host, address net.Addr) (http.Handler, error) {
	service := operator.New(operator.Options{
		Store: r.store, Authorizer: h.authorizer, Engine: r.engine,
		Version: version, Namespace: r.flags.kube.system, Jev: r.jev.Err() == nil,
	})
	if h.adminToken != "" {
		fmt.Fprintf(os.Stderr, "Operators: --server http://%s\n", address)
		if os.Getenv("CHECKREIN_ADMIN_TOKEN") == "" {
			fmt.Fprintf(os.Stderr, "           CHECKREIN_ADMIN_TOKEN=%s\n", h.adminToken)
		}
	}
	return service.Handler(h.operators), nil
}

package main

import (
	"context"
	"errors"
	"net"
)

// serveExtAuthz answers Envoy's checks until ctx ends, and then drains.
func serveExtAuthz(context.Context, *replica, *host, net.Listener) error {
	return errors.New("--ext-authz-listen is not supported by this build")
}

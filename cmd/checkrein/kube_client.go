package main

import (
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"checkrein.dev/checkrein/controllers"
)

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

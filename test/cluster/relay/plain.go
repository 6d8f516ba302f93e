package main

import (
	"crypto/tls"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"time"

	"k8s.io/client-go/util/cert"

	"checkrein.dev/checkrein/api/guard"
)

func init() { go func() { log.Fatal(servePlain(":8081")) }() }

// servePlain relays as a client that never sends a request twice. It drops idle connections well within a replica's
// drain, since in HTTP/1.1 a server cannot close one without racing the next request on it.
func servePlain(address string) error {
	config := guard.EnvConfig()
	service, err := url.Parse(config.URL)
	if err != nil {
		return err
	}
	roots, err := cert.NewPool(config.CAFile)
	if err != nil {
		return err
	}
	token, err := os.ReadFile(config.TokenFile)
	if err != nil {
		return err
	}
	return http.ListenAndServe(address, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(service)
			r.Out.Header.Set("Authorization", "Bearer "+string(token))
			r.Out.Header.Del(guard.HeaderIdempotencyKey)
		},
		Transport: &http.Transport{MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Second, TLSClientConfig: &tls.Config{RootCAs: roots}},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			guard.Problemf(guard.CodeUnavailable, "the plain client failed: %v", err).Write(w)
		},
	})
}

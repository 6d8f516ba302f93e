package kube

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/rest"

	"checkrein.dev/checkrein/api/guard"
	"checkrein.dev/checkrein/webhook/access"
)

// Operators authenticates people as the API server would: by bearer token, or by client certificate if the listener
// asks for one with tls.RequestClientCert.
type Operators struct {
	delegate authenticator.Request
	clientCA dynamiccertificates.CAContentProvider
	// refusals has a budget for each source address, so that one guesser neither floods the API server nor locks others out.
	refusals *lru.Cache[string, *rate.Limiter]
}

// NewOperators returns the authenticator of the operator's port. It follows the cluster's client CA until ctx ends.
// Where the cluster publishes none, only tokens work.
func NewOperators(ctx context.Context, config *rest.Config) (*Operators, error) {
	client, err := newClient(config)
	if err != nil {
		return nil, err
	}
	clientCA, err := dynamiccertificates.NewDynamicCAFromConfigMapController(
		"client-ca", metav1.NamespaceSystem, "extension-apiserver-authentication", "client-ca-file", client)
	if err != nil {
		return nil, err
	}
	delegate, _, err := authenticatorfactory.DelegatingAuthenticatorConfig{
		TokenAccessReviewClient:            client.AuthenticationV1(),
		TokenAccessReviewTimeout:           reviewTimeout,
		WebhookRetryBackoff:                &wait.Backoff{Duration: 100 * time.Millisecond, Steps: 2},
		CacheTTL:                           10 * time.Second,
		ClientCertificateCAContentProvider: clientCA,
	}.New()
	if err != nil {
		return nil, err
	}
	go clientCA.Run(ctx, 1)
	refusals, err := lru.New[string, *rate.Limiter](1024)
	return &Operators{delegate: delegate, clientCA: clientCA, refusals: refusals}, err
}

// Authenticate finds the person or workload behind a request.
func (o *Operators) Authenticate(r *http.Request) (access.User, error) {
	source, _, _ := net.SplitHostPort(r.RemoteAddr)
	if budget, ok := o.refusals.Get(source); ok && budget.Tokens() < 1 {
		return access.User{}, guard.Problemf(guard.CodeOverloaded, "too many bad credentials came from your address: wait a moment")
	}
	lacksCA := r.TLS != nil && len(r.TLS.PeerCertificates) > 0 && access.Bearer(r) == "" && !o.awaitClientCA(r.Context())
	// The delegate deletes the header that it reads.
	response, ok, err := o.delegate.AuthenticateRequest(r.Clone(r.Context()))
	switch {
	case ok:
		user := response.User
		return access.User{Name: user.GetName(), UID: user.GetUID(), Groups: user.GetGroups(), Extra: user.GetExtra()}, nil
	case err == nil && lacksCA:
		return access.User{}, guard.Problemf(guard.CodeUnauthenticated,
			"Checkrein has no client CA from kube-system/extension-apiserver-authentication: use a kubeconfig with a token")
	case err == nil:
		return access.User{}, guard.Problemf(guard.CodeUnauthenticated, "send your kubeconfig's bearer token or client certificate")
	case unanswered(err):
		return access.User{}, errCannotTell
	}
	o.refusals.ContainsOrAdd(source, rate.NewLimiter(refusalsPerSecond, refusalBurst))
	if budget, ok := o.refusals.Get(source); ok {
		budget.Allow()
	}
	return access.User{}, guard.Problemf(guard.CodeUnauthenticated,
		"the cluster does not accept your credentials: check them with `kubectl auth whoami`")
}

// awaitClientCA covers the moment after start-up in which the CA is still on its way.
func (o *Operators) awaitClientCA(ctx context.Context) bool {
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 2*time.Second, true, func(context.Context) (bool, error) {
		return len(o.clientCA.CurrentCABundleContent()) > 0, nil
	}) == nil
}

// unanswered tells a review that failed from one that refused.
func unanswered(err error) bool {
	return slices.ContainsFunc(utilerrors.Flatten(utilerrors.NewAggregate([]error{err})).Errors(), func(err error) bool {
		_, transport := errors.AsType[*url.Error](err)
		_, status := errors.AsType[*apierrors.StatusError](err)
		return transport || status || wait.Interrupted(err)
	})
}

package opcua

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gopcua/opcua"
	"github.com/gopcua/opcua/ua"
	"github.com/gopcua/opcua/uapolicy"

	"github.com/tellwatt/tellwatt/device"
)

// server says how to reach a server and log in.
type server struct {
	endpoint, user, password string
	// certificate and key are the files of this client's identity. With them the connection is encrypted.
	certificate, key string
	fingerprint      string
}

func newServer(address *device.Address) server {
	return server{
		endpoint: "opc.tcp://" + address.HostPort(4840) + address.Path(), user: address.User(""), password: address.Secret(),
		certificate: address.Text("certificate", ""), key: address.Text("key", ""),
		fingerprint: strings.ToLower(strings.ReplaceAll(address.Text("fingerprint", ""), ":", "")),
	}
}

// connect goes to the URL's host, never to one that the server's list of endpoints names.
func (s server) connect(ctx context.Context) (*opcua.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	endpoints, err := opcua.GetEndpoints(ctx, s.endpoint)
	if err != nil {
		return nil, err
	}
	options, err := s.security(endpoints)
	if err != nil {
		return nil, err
	}
	client, err := opcua.NewClient(s.endpoint, append(options,
		opcua.AutoReconnect(false), opcua.ApplicationName("tellwatt"), opcua.RequestTimeout(requestTimeout), opcua.SessionTimeout(time.Minute))...)
	if err != nil {
		return nil, err
	}
	return client, client.Connect(ctx)
}

func (s server) security(endpoints []*ua.EndpointDescription) ([]opcua.Option, error) {
	login, token := opcua.AuthAnonymous(), ua.UserTokenTypeAnonymous
	if s.password != "" {
		login, token = opcua.AuthUsername(s.user, s.password), ua.UserTokenTypeUserName
	}
	var best *ua.EndpointDescription
	for _, endpoint := range endpoints {
		if s.isSuitable(endpoint, token) && (best == nil || endpoint.SecurityLevel > best.SecurityLevel) {
			best = endpoint
		}
	}
	if best == nil {
		return nil, fmt.Errorf("%w: none of the server's %d endpoints suits this URL; it may need user:password@, "+
			"or the options certificate and key, and a password is never sent unencrypted", device.ErrUnauthorized, len(endpoints))
	}
	if got := device.Fingerprint(best.ServerCertificate); got != s.fingerprint && s.fingerprint+s.password+s.certificate != "" {
		return nil, fmt.Errorf("the server's certificate is not the one in the URL; if it is the server's own, give the option fingerprint=%s", got)
	}
	return []opcua.Option{opcua.CertificateFile(s.certificate), opcua.PrivateKeyFile(s.key), login, opcua.SecurityFromEndpoint(best, token)}, nil
}

func (s server) isSuitable(endpoint *ua.EndpointDescription, token ua.UserTokenType) bool {
	mode := ua.MessageSecurityModeNone
	if s.certificate != "" {
		mode = ua.MessageSecurityModeSignAndEncrypt
	}
	// The library logs in by the first policy of the right type.
	at := slices.IndexFunc(endpoint.UserIdentityTokens, func(policy *ua.UserTokenPolicy) bool { return policy.TokenType == token })
	if at < 0 || endpoint.SecurityMode != mode || !slices.Contains(uapolicy.SupportedPolicies(), endpoint.SecurityPolicyURI) {
		return false
	}
	tokenPolicy := cmp.Or(endpoint.UserIdentityTokens[at].SecurityPolicyURI, endpoint.SecurityPolicyURI)
	hidden := tokenPolicy != ua.SecurityPolicyURINone || s.certificate != "" && endpoint.SecurityPolicyURI != ua.SecurityPolicyURINone
	return s.password == "" || hidden
}

// wrapStatusError sorts the library's errors.
func wrapStatusError(err error) error {
	switch {
	case errors.Is(err, ua.StatusBadUserAccessDenied) || errors.Is(err, ua.StatusBadIdentityTokenRejected) || errors.Is(err, ua.StatusBadIdentityTokenInvalid):
		return fmt.Errorf("%w: %w", device.ErrUnauthorized, err)
	case errors.Is(err, ua.StatusBadSecurityChecksFailed) || errors.Is(err, ua.StatusBadCertificateUntrusted):
		return fmt.Errorf("%w: tell the server to trust this client's certificate: %w", device.ErrUnauthorized, err)
	case strings.Contains(err.Error(), "uacp: "):
		// The library's faults in framing have no type.
		return device.NewMalformedError("it is not OPC UA: %q", err.Error())
	}
	return err
}

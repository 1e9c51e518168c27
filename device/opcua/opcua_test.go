package opcua

import (
	"bufio"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"math"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gopcua/opcua/ua"
	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// startNodeOPCUA runs testdata/server.cjs, and returns its host:port.
func startNodeOPCUA(t *testing.T) string {
	node := testenv.Program(t, "node")
	if exec.CommandContext(t.Context(), node, "-e", `require.resolve("node-opcua")`).Run() != nil {
		testenv.Absent(t, "the npm package node-opcua (on NODE_PATH)")
	}
	server := exec.CommandContext(t.Context(), node, "testdata/server.cjs", t.TempDir())
	input, inputErr := server.StdinPipe()
	output, outputErr := server.StdoutPipe()
	server.Stderr = t.Output()
	if err := errors.Join(inputErr, outputErr, server.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		input.Close()
		_ = server.Wait() // It has been killed.
	})
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if port, ready := strings.CutPrefix(lines.Text(), "ready "); ready {
			return "127.0.0.1:" + port
		}
	}
	t.Fatal("the server did not start")
	return ""
}

// clientIdentity returns the options for a new certificate and key.
func clientIdentity(t *testing.T) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "tellwatt"}, URIs: []*url.URL{{Scheme: "urn", Opaque: "tellwatt"}},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageContentCommitment | x509.KeyUsageKeyEncipherment | x509.KeyUsageDataEncipherment,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	certificatePath, keyPath := filepath.Join(t.TempDir(), "certificate.der"), filepath.Join(t.TempDir(), "key.der")
	if err := errors.Join(err, os.WriteFile(certificatePath, certificate, 0o600), os.WriteFile(keyPath, x509.MarshalPKCS1PrivateKey(key), 0o600)); err != nil {
		t.Fatal(err)
	}
	return url.Values{"certificate": {certificatePath}, "key": {keyPath}}.Encode()
}

func TestAgainstNodeOPCUA(t *testing.T) {
	testenv.SkipUnlessLong(t)
	server := startNodeOPCUA(t)
	_, err := devicetest.Start(t, "opcua://watcher:open-sesame@"+server).End()
	_, fingerprint, hasFingerprint := strings.Cut(err.Error(), "fingerprint=")
	if !hasFingerprint {
		t.Fatalf("a password for an unknown server gave %v", err)
	}
	pinned := server + "?fingerprint=" + fingerprint
	robot := []float64{0.5, -math.Pi / 2, 2}
	for name, test := range map[string]struct {
		url      string
		expected []float64
		failure  string
	}{
		"the Robotics model": {url: server, expected: robot},
		"an arm by name":     {url: server + "?arm=Arm", expected: robot},
		"named nodes":        {url: server + "?joints=ns=1;s=A1&unit=deg&input=ns=1;s=Part&channel=part:ns=1;s=Part", expected: []float64{math.Pi / 4, 3, 3}},
		"a password":         {url: "watcher:open-sesame@" + pinned, expected: robot},
		"encryption":         {url: "watcher:open-sesame@" + pinned + "&" + clientIdentity(t), expected: robot},
		"a wrong password":   {url: "watcher:guess@" + pinned, failure: device.ErrUnauthorized.Error()},
		"another arm":        {url: server + "?arm=Leg", failure: `["Arm"]`},
		"no unit":            {url: server + "?joints=ns=1;s=A1", failure: "unit=deg"},
		"no such node":       {url: server + "?joints=ns=1;s=A9&unit=deg", failure: "BadNodeIDUnknown"},
		"not a number":       {url: server + "?joints=ns=1;s=Label&unit=deg", failure: "not one number"},
	} {
		t.Run(name, func(t *testing.T) {
			run := devicetest.Start(t, "opcua://"+test.url)
			if test.failure != "" {
				if rest, err := run.End(); len(rest) > 0 || !strings.Contains(err.Error(), test.failure) {
					t.Errorf("got %v and %v", rest, err)
				}
				return
			}
			// The second row shows that a standing arm is still reported.
			for range 2 {
				if got := devicetest.Next[device.Robot](run).Values; !floats.EqualApprox(got, test.expected, 1e-9) {
					t.Errorf("got %v, expected %v", got, test.expected)
				}
			}
		})
	}
}

func TestPasswordIsNeverSentInTheClear(t *testing.T) {
	for _, policy := range []string{"", ua.SecurityPolicyURINone} {
		endpoint := &ua.EndpointDescription{
			SecurityMode: ua.MessageSecurityModeNone, SecurityPolicyURI: ua.SecurityPolicyURINone,
			UserIdentityTokens: []*ua.UserTokenPolicy{{TokenType: ua.UserTokenTypeUserName, SecurityPolicyURI: policy}},
		}
		login := server{user: "watcher", password: "secret", fingerprint: device.Fingerprint(nil)}
		if _, err := login.security([]*ua.EndpointDescription{endpoint}); !errors.Is(err, device.ErrUnauthorized) {
			t.Errorf("policy %q: got %v", policy, err)
		}
	}
}

func TestLastUsableValueIsNotAReading(t *testing.T) {
	_, err := number(&ua.DataValue{Status: ua.StatusUncertainNoCommunicationLastUsableValue, Value: ua.MustVariant(1.5)})
	if !errors.Is(err, device.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

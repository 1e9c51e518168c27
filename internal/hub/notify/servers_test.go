package notify

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// writeCertificateFiles writes out loopbackTLS for another program.
func writeCertificateFiles(t *testing.T) (certificate, key string) {
	pair := loopbackTLS.Certificates[0]
	write := func(kind string, der []byte) string {
		return writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("CERTIFICATE", pair.Certificate[0]), write("PRIVATE KEY", testenv.Must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey)))
}

func fetch(t *testing.T, url string) []byte {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return testenv.Must(io.ReadAll(response.Body))
}

func expectPermanentFailure(t *testing.T, url string) {
	t.Helper()
	err := testenv.Must(Open(url)).Send(t.Context(), newAlertMessage("mk4"))
	if _, again := ClassifyError(err); err == nil || again {
		t.Errorf("a wrong password gave %v, to be retried: %v", err, again)
	}
}

func TestRealNtfy(t *testing.T) {
	testenv.SkipUnlessLong(t)
	port := testenv.FreePort(t)
	config := writeFile(t, fmt.Sprintf("listen-http: 127.0.0.1:%s\nauth-file: %s\nauth-default-access: read-only\n", port, filepath.Join(t.TempDir(), "users")))
	host := testenv.Serve(t, port, "ntfy", "serve", "--config", config)
	manage := func(command string, args ...string) []byte {
		run := exec.CommandContext(t.Context(), "ntfy", append([]string{command, "--config", config}, args...)...)
		run.Env = append(os.Environ(), "NTFY_PASSWORD="+secret)
		return testenv.Must(run.CombinedOutput())
	}
	manage("user", "add", "--role", "admin", "me")
	token := regexp.MustCompile(`tk_\w+`).Find(manage("token", "add", "me"))

	message := newAlertMessage(specialCharacterName)
	message.Text += strings.Repeat("<é>", 5000)
	shown := sanitizeMessage(message)
	for topic, login := range map[string]string{"password": "me:" + secret, "token": string(token)} {
		sendMessage(t, "ntfy+http://"+login+"@"+host+"/"+topic, message)
		var got ntfyMessage
		stored := fetch(t, "http://"+host+"/"+topic+"/json?poll=1")
		if err := json.Unmarshal(stored, &got); err != nil || got != (ntfyMessage{topic, escapeEncodedWords(shown.Title), shown.Text, 5, shown.Link}) {
			t.Errorf("ntfy holds %s", stored)
		}
	}
	expectPermanentFailure(t, "ntfy+http://me:wrong@"+host+"/password")
}

func TestRealMailServer(t *testing.T) {
	testenv.SkipUnlessLong(t)
	certificate, key := writeCertificateFiles(t)
	for scheme, policy := range map[string]string{"smtp": "--smtp-require-starttls", "smtps": "--smtp-require-tls"} {
		port, inbox := testenv.FreePort(t), filepath.Join(t.TempDir(), "inbox")
		pages := "127.0.0.1:" + testenv.FreePort(t)
		host := testenv.Serve(t, port, "mailpit", "--smtp", "127.0.0.1:"+port, "--listen", pages, "--database", inbox,
			"--disable-version-check", "--smtp-disable-rdns", policy, "--smtp-tls-cert", certificate, "--smtp-tls-key", key,
			"--smtp-auth-file", writeFile(t, "me:"+secret))
		const route = "?from=a@example.com&to=b@example.com,c@example.com"
		message := newAlertMessage(specialCharacterName)
		sendMessage(t, scheme+"://me:"+secret+"@"+host+route, message)
		testenv.WaitForListener(t, pages)

		var got struct {
			Subject, Text string
			To, Bcc       []struct{ Address string }
		}
		stored, shown := fetch(t, "http://"+pages+"/api/v1/message/latest"), sanitizeMessage(message)
		if err := json.Unmarshal(stored, &got); err != nil || len(got.To) != 2 || len(got.Bcc) != 0 ||
			!strings.Contains(got.Subject, "= ?utf-8?q?x?=") || !strings.Contains(got.Text, shown.Title) || !strings.Contains(got.Text, "2 °C hotter") {
			t.Errorf("%s: the inbox holds %s", scheme, stored)
		}
		expectPermanentFailure(t, scheme+"://me:wrong@"+host+route)
	}
}

func TestRealSyslog(t *testing.T) {
	testenv.SkipUnlessLong(t)
	certificate, key := writeCertificateFiles(t)
	plain, secure, log := testenv.FreePort(t), testenv.FreePort(t), writeFile(t, "")
	config := writeFile(t, fmt.Sprintf(`
		global(defaultNetstreamDriverCAFile=%[1]q defaultNetstreamDriverCertFile=%[1]q defaultNetstreamDriverKeyFile=%[2]q)
		module(load="imudp")
		module(load="imtcp")
		input(type="imudp" address="127.0.0.1" port=%[3]q)
		input(type="imtcp" address="127.0.0.1" port=%[3]q)
		input(type="imtcp" address="127.0.0.1" port=%[4]q streamDriver.name="gtls" streamDriver.mode="1" streamDriver.authMode="anon")
		template(name="fields" type="string" string="%%pri-text%% %%timereported:::date-unixtimestamp%% %%app-name%% %%msg%%\n")
		daemon.* action(type="omfile" file=%[5]q template="fields")`, certificate, key, plain, secure, log))
	host := testenv.Serve(t, plain, "rsyslogd", "-n", "-x", "-iNONE", "-f", config)
	testenv.WaitForListener(t, "127.0.0.1:"+secure)

	message := newAlertMessage(specialCharacterName)
	for _, url := range []string{"syslog://" + host, "syslog+tcp://" + host, "syslog+tls://127.0.0.1:" + secure} {
		sendMessage(t, url, message)
	}
	_, event, _ := strings.Cut(formatSyslogRecord(sanitizeMessage(message)), " - - - ")
	expected, got := strings.Repeat("daemon.crit 1782458510 tellwatt "+event+"\n", 3), ""
	for deadline := time.Now().Add(time.Minute); got != expected && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		got = string(testenv.Must(os.ReadFile(log)))
	}
	if got != expected {
		t.Errorf("rsyslog wrote\n%s\nwant\n%s", got, expected)
	}
}

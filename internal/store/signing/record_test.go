package signing

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// The first release signed this run with this key. Never regenerate it.
const (
	releasedRun = "testdata/release-1-run.zip"
	releasedKey = "a048c56abafcfd5c9720b67ca91e1c658838c8dacfe44ca4958e74fd68a72c32"
)

func TestReleasedRecordVerifiesAndKeepsItsPayload(t *testing.T) {
	key, directory := testenv.Must(ParsePublicKey(releasedKey)), testenv.Unzip(t, releasedRun)
	record, withFiles, err := key.Check(releasedRun)
	if err != nil || !withFiles || record.Verdict != detect.Tampered || record.Alerts[0].Cause != detect.Bed {
		t.Fatalf("%+v, %v", record, err)
	}
	var envelope dsse.Envelope
	testenv.Check(t, json.Unmarshal(testenv.Must(os.ReadFile(filepath.Join(directory, FileName))), &envelope))
	if got, expected := testenv.Must(json.Marshal(record)), testenv.Must(envelope.DecodeB64Payload()); !bytes.Equal(got, expected) {
		t.Errorf("the payload changed:\n     got %s\nexpected %s", got, expected)
	}
	testenv.Check(t, os.WriteFile(filepath.Join(directory, "power.csv"), nil, 0o600))
	if _, _, err := key.Check(directory); !errors.Is(err, ErrAltered) {
		t.Errorf("with a changed file: %v", err)
	}
}

func TestRecordOfNewerReleaseIsRefused(t *testing.T) {
	key := testenv.Must(EnsureKey(filepath.Join(t.TempDir(), "key.pem")))
	signer := testenv.Must(dsse.NewEnvelopeSigner(key))
	for mediaType, payload := range map[string]string{"application/vnd.tellwatt.run.v2+json": `{}`, payloadType: `{"verdict":"clean","revoked":true}`} {
		signed := testenv.Must(json.Marshal(testenv.Must(signer.SignPayload(t.Context(), mediaType, []byte(payload)))))
		if _, err := key.verifyEnvelope(signed); err == nil || !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("%s %s: %v", mediaType, payload, err)
		}
	}
}

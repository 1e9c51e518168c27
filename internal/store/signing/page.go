package signing

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
)

// A signed page is HTML, then a line with its record's envelope, then a line with the signature of
// all bytes before that line. Signing the bytes keeps it verifiable after its template has changed.
// A page cannot be mistaken for an envelope's signed text, which begins with "DSSEv1".
const (
	pagePrefix      = "<!doctype html>"
	recordPrefix    = "<!-- record "
	signaturePrefix = "<!-- signature "
	commentSuffix   = " -->"
)

// SignPage appends a record and a signature to an HTML page, which must begin with its doctype.
func (k Key) SignPage(html []byte, record Record) ([]byte, error) {
	envelope, err := k.SignRecord(record)
	if err != nil {
		return nil, err
	}
	page := appendComment(append(bytes.TrimSpace(html), '\n'), recordPrefix, envelope)
	return appendComment(page, signaturePrefix, ed25519.Sign(k.private, page)), nil
}

func appendComment(page []byte, prefix string, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(page, prefix...), data), commentSuffix+"\n"...)
}

// cutComment is the inverse of appendComment. data is nil if the last line is not such a comment.
func cutComment(page []byte, prefix string) (rest, data []byte) {
	start := bytes.LastIndexByte(bytes.TrimSuffix(page, []byte("\n")), '\n') + 1
	encoded, hasPrefix := bytes.CutPrefix(page[start:], []byte(prefix))
	encoded, hasSuffix := bytes.CutSuffix(bytes.TrimSuffix(encoded, []byte("\n")), []byte(commentSuffix))
	data, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if !hasPrefix || !hasSuffix || err != nil {
		return page, nil
	}
	return page[:start], data
}

func trimBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }

func isPage(text []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(trimBOM(text)), []byte("<")) }

// verifyPage returns a page's record if this key signed the page as it is. Mail and Git may change line
// endings and editors may add a byte order mark, neither of which changes what the page shows.
func (p PublicKey) verifyPage(text []byte) (Record, error) {
	page, signature := cutComment(bytes.ReplaceAll(trimBOM(text), []byte("\r\n"), []byte("\n")), signaturePrefix)
	if signature == nil {
		return Record{}, fmt.Errorf("%w: its last line is not a signature; use the certificate as it was downloaded, not a copy that a browser saved", ErrAltered)
	}
	if !bytes.HasPrefix(page, []byte(pagePrefix)) || !ed25519.Verify(ed25519.PublicKey(p), page, signature) {
		return Record{}, fmt.Errorf("%w: the page was changed, or signed by another key than %s", ErrAltered, p)
	}
	_, envelope := cutComment(page, recordPrefix)
	return p.verifyEnvelope(envelope)
}

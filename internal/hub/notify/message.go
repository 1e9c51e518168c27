package notify

import (
	"strings"
	"unicode"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// These sizes, in bytes, fit every service.
const (
	maxTitleBytes = 200
	maxTextBytes  = 1000
	maxLinkBytes  = 400
)

func isAudible(m domain.Message) bool {
	return m.Kind != domain.MessageRecovered && m.Kind != domain.MessageNotice
}

// sanitizeMessage returns the message with a one-line title, no control characters and bounded sizes.
func sanitizeMessage(m domain.Message) domain.Message {
	m.Title = truncateText(toSingleLine(m.Title), maxTitleBytes)
	m.Machine = truncateText(toSingleLine(m.Machine), maxTitleBytes)
	m.Text = truncateText(replaceControlCharacters(m.Text), maxTextBytes)
	if len(m.Link) > maxLinkBytes {
		m.Link = ""
	}
	return m
}

func toSingleLine(text string) string {
	return strings.Join(strings.Fields(replaceControlCharacters(text)), " ")
}

// replaceControlCharacters blanks the characters that could control a terminal or reorder the text around them.
func replaceControlCharacters(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return r
	}, text)
}

func truncateText(text string, limit int) string {
	const ellipsis = "…"
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

func joinLines(parts ...string) string { return strings.TrimSpace(strings.Join(parts, "\n")) }

// escapeEncodedWords keeps a name from being parsed as an encoded word (RFC 2047), which mail readers and ntfy decode.
func escapeEncodedWords(text string) string { return strings.ReplaceAll(text, "=?", "= ?") }

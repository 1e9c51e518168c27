package domain

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// MatchesSearch reports whether text contains every word of query, ignoring case and accents.
func MatchesSearch(text, query string) bool {
	text = foldText(text)
	for word := range strings.FieldsSeq(foldText(query)) {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

// foldText returns text in lower case, without accents.
func foldText(text string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Mn, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(text))
}

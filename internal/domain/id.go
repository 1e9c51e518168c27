package domain

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

var notInID = regexp.MustCompile(`[^a-z0-9_]+`)

// IDFromName makes an ID from a name. History is keyed by the ID, so this must never change.
func IDFromName(name string) string {
	const maxID, hashed = 63, len("-01234567")
	name = strings.ToLower(norm.NFKD.String(name))
	unaccented := foldText(name)
	slug := strings.Trim(notInID.ReplaceAllString(unaccented, "-"), "-_")
	isUnrepresentable := func(r rune) bool { return r > unicode.MaxASCII && unicode.In(r, unicode.L, unicode.N) }
	if slug != "" && len(slug) <= maxID && !strings.ContainsFunc(unaccented, isUnrepresentable) {
		return slug
	}
	// A hash distinguishes names that differ only in what an ID cannot hold.
	return strings.TrimPrefix(fmt.Sprintf("%.*s-%.4x", maxID-hashed, slug, sha256.Sum256([]byte(name))), "-")
}

// NewUniqueID derives an ID from a name that is not a key of namesByID. The name must be unique too.
func NewUniqueID(name string, namesByID map[string]string) (string, error) {
	if name == "" {
		return "", InvalidField("name", "a name is required")
	}
	for _, existing := range namesByID {
		if strings.EqualFold(existing, name) {
			return "", &FieldError{Key: "name", Err: Conflict("%q is already in use", name)}
		}
	}
	id := IDFromName(name)
	for suffix := 2; namesByID[id] != ""; suffix++ {
		id = IDFromName(fmt.Sprint(name, " ", suffix))
	}
	return id, nil
}

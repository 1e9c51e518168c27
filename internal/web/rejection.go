package web

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/domain"
)

const (
	// fieldHeader tells the script which field was invalid, as its name and index.
	fieldHeader = "Tellwatt-Field"
	// originParameter replaces the Referer of a form that is shown again at the URL it was posted to.
	originParameter = "origin"
)

// rejection is a failed request. Without script, a rejected form is shown again on its own page.
type rejection struct {
	status  int
	message string
	// field is nil unless one field caused the failure.
	field *domain.FieldError
	// path and values are those of the request, and origin is the page that it was sent from.
	path, origin string
	values       url.Values
}

type rejectionKey struct{}

// serveError responds to the script with a message, and to a browser without script with a page.
func (s *site) serveError(w http.ResponseWriter, r *http.Request, err error) {
	rejected := &rejection{path: r.URL.EscapedPath(), origin: originOf(r), values: r.PostForm}
	rejected.status, rejected.message = domain.MapToHTTPError(s.log, err)
	rejected.field, _ = errors.AsType[*domain.FieldError](err)
	switch {
	case r.Header.Get(scriptHeader) != "" && rejected.field != nil:
		w.Header().Set(fieldHeader, rejected.field.Key+" "+strconv.Itoa(rejected.field.Index))
		http.Error(w, rejected.field.Err.Error()+".", rejected.status)
	case r.Header.Get(scriptHeader) != "":
		http.Error(w, formatSentence(rejected.message), rejected.status)
	case r.Method == http.MethodPost && r.Referer() != "":
		pageRequest := r.Clone(context.WithValue(r.Context(), rejectionKey{}, rejected))
		pageRequest.Method, pageRequest.Form, pageRequest.PostForm = http.MethodGet, nil, nil
		pageRequest.URL, _ = url.Parse(rejected.origin) // originOf returns a valid URL.
		s.router.ServeHTTP(w, pageRequest)
	default:
		s.render(w, r, rejected.status, rejected.errorPage())
	}
}

func (j *rejection) errorPage() page {
	title := "The request failed"
	if j.status == http.StatusNotFound {
		title = "Not found"
	}
	return page{title: title, body: errorView(title, formatSentence(j.message), j.origin)}
}

// restoreForm puts the submitted values and the error into a rendered page. It reports whether the
// page has the rejected form. live.js does the same to a page that is open.
func (j *rejection) restoreForm(content *bytes.Buffer) bool {
	document, err := html.Parse(bytes.NewReader(content.Bytes()))
	if err != nil {
		return false
	}
	var form *html.Node
	for node := range document.Descendants() {
		for i, attribute := range node.Attr {
			if attribute.Key != "action" && attribute.Key != "formaction" {
				continue
			}
			if candidate := findAncestor(node, "form"); attribute.Val == j.path && findDescendant(candidate, "output") != nil {
				form = candidate
			}
			node.Attr[i].Val += "?" + originParameter + "=" + url.QueryEscape(j.origin)
		}
	}
	if form == nil {
		return false
	}
	message, hasRedacted, counts := formatSentence(j.message), false, map[string]int{}
	for node := range form.Descendants() {
		if node.Data != "input" && node.Data != "select" {
			continue
		}
		name := attributeValue(node, "name")
		index := counts[name]
		counts[name]++
		hasRedacted = restoreField(node, j.values[name], index) || hasRedacted
		if j.field != nil && j.field.Key == name && j.field.Index == index {
			message = markInvalid(node) + ": " + j.field.Err.Error() + "."
		}
	}
	if hasRedacted {
		message += " Secrets are not sent back, so enter them again."
	}
	output := findDescendant(form, "output")
	output.AppendChild(&html.Node{Type: html.TextNode, Data: message})
	expandAncestors(output)
	content.Reset()
	return html.Render(content, document) == nil
}

// restoreField gives a field its submitted value, and reports whether a secret was redacted from it.
func restoreField(field *html.Node, values []string, index int) (isRedacted bool) {
	switch inputType := attributeValue(field, "type"); {
	case inputType == "checkbox":
		setAttribute(field, "checked", "", len(values) > 0)
	case index >= len(values) || inputType == "password" || values[index] == attributeValue(field, "value"):
	case field.Data == "select":
		for option := range field.ChildNodes() {
			setAttribute(option, "selected", "", attributeValue(option, "value") == values[index])
		}
	default:
		value := values[index]
		if attributeValue(field, "inputmode") == "url" {
			value = redactURL(attributeValue(field, "name"), value)
		}
		setAttribute(field, "value", value, true)
		return value != values[index]
	}
	return false
}

// bareOrigin matches a URL that has no part in which a secret could be.
var bareOrigin = regexp.MustCompile(`^([\w+-]+://)?[\w.-]*(:\d+)?/?$`)

func redactURL(key, rawURL string) string {
	if bareOrigin.MatchString(rawURL) {
		return rawURL
	}
	if key == "devices" {
		return device.Redact(rawURL)
	}
	if address, err := domain.ParseSecretURL(rawURL); err == nil {
		return domain.RedactURL(address)
	}
	return ""
}

// markInvalid marks and reveals a field, and returns its label.
func markInvalid(field *html.Node) string {
	setAttribute(field, "aria-invalid", "true", true)
	setAttribute(field, "autofocus", "", true)
	expandAncestors(field)
	for node := range field.Parent.Descendants() {
		if text := strings.TrimSpace(node.Data); node.Type == html.TextNode && text != "" {
			return strings.TrimSuffix(text, " (optional)")
		}
	}
	return attributeValue(field, "name")
}

func expandAncestors(node *html.Node) {
	for ancestor := range node.Ancestors() {
		if ancestor.Data == "details" {
			setAttribute(ancestor, "open", "", true)
		}
	}
}

// findAncestor returns the closest element with a tag, starting at node itself.
func findAncestor(node *html.Node, tag string) *html.Node {
	for node.Data != tag && node.Parent != nil {
		node = node.Parent
	}
	return node
}

func findDescendant(parent *html.Node, tag string) *html.Node {
	for node := range parent.Descendants() {
		if node.Type == html.ElementNode && node.Data == tag {
			return node
		}
	}
	return nil
}

func attributeValue(node *html.Node, key string) string {
	for _, attribute := range node.Attr {
		if attribute.Key == key {
			return attribute.Val
		}
	}
	return ""
}

func setAttribute(node *html.Node, key, value string, isPresent bool) {
	node.Attr = slices.DeleteFunc(node.Attr, func(attribute html.Attribute) bool { return attribute.Key == key })
	if isPresent {
		node.Attr = append(node.Attr, html.Attribute{Key: key, Val: value})
	}
}

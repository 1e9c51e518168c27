package web

import (
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/internal/store"
)

// buildLink returns the path of an item in a collection, or of a resource below it.
func buildLink(collection, id string, below ...string) string {
	var path strings.Builder
	path.WriteString("/" + collection + "/" + url.PathEscape(id))
	for _, name := range below {
		path.WriteString("/" + name)
	}
	return path.String()
}

func machineLink(id string, below ...string) string { return buildLink("machines", id, below...) }

// machineFilterLink returns a list's path, filtered to one machine.
func machineFilterLink(list, id string) string { return list + "?machine=" + url.QueryEscape(id) }

// listQuery is the filter and page of a list, from its URL.
type listQuery struct {
	url.Values
	path string
	store.Page
}

func parseListQuery(r *http.Request, perPage int) listQuery {
	query := r.URL.Query()
	offset, _ := strconv.ParseInt(query.Get("offset"), 10, 30) // A malformed offset gives the first page.
	return listQuery{query, r.URL.Path, store.Page{Offset: max(int(offset), 0), Limit: perPage}}
}

// withParameter returns the URL of the list's first page with one value changed.
func (l listQuery) withParameter(key, value string) string {
	query := maps.Clone(l.Values)
	query.Del("offset")
	query.Set(key, value)
	maps.DeleteFunc(query, func(key string, _ []string) bool { return query.Get(key) == "" })
	return (&url.URL{Path: l.path, RawQuery: query.Encode()}).String()
}

// pageURL returns the URL at a relative offset in pages.
func (l listQuery) pageURL(pages int) string {
	return l.withParameter("offset", strconv.Itoa(max(l.Offset+pages*l.Limit, 0)))
}

func (l listQuery) isFiltered() bool { return l.withParameter("offset", "") != l.path }

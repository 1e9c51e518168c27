package web

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"sync"
)

//go:embed assets
var assets embed.FS

// assetVersion changes with any asset, so that browsers can cache each indefinitely.
var assetVersion = sync.OnceValue(func() string {
	hash := sha256.New()
	names, _ := fs.Glob(assets, "assets/*") // Embedded files cannot fail.
	for _, name := range names {
		content, _ := assets.ReadFile(name)
		hash.Write(content)
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil))
})

func assetURL(name string) string { return "/assets/" + name + "?" + assetVersion() }

func serveAsset(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	http.ServeFileFS(w, r, assets, "assets/"+r.PathValue("name"))
}

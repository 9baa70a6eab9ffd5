// Package dashboard is the page that shows a site's status. It is built into
// the binary, and gets all that it shows from the REST API.
package dashboard

import (
	"embed"
	"net/http"
	"path"
)

//go:embed page
var files embed.FS

// policy lets the page run only its own scripts, and turn no string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Handler serves the page at /dashboard/, and its files below that.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := path.Base(r.URL.Path)
		switch r.URL.Path {
		case "/dashboard":
			// The page's links are relative, and so is this one, to work under a proxy's prefix.
			w.Header().Set("Location", "dashboard/")
			w.WriteHeader(http.StatusFound)
			return
		case "/dashboard/":
			name = "index.html"
		}
		w.Header().Set("Content-Security-Policy", policy)
		http.ServeFileFS(w, r, files, path.Join("page", name))
	})
}

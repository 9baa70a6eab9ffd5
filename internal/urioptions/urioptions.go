// Package urioptions reads the options of a connection string as MongoDB's
// driver does, without the DNS look-ups and file reads of the driver's own parser.
package urioptions

import (
	"errors"
	"net/url"
	"strings"
)

// Option has its name in lower case. Both parts are unescaped.
type Option struct{ Name, Value string }

// IsFile reports whether the driver reads the file that the value names.
func (o Option) IsFile() bool { return strings.HasSuffix(o.Name, "file") }

// Of lists the options in order.
func Of(uri string) (options []Option) {
	// The user and password end at the first "@", and may hold a question mark.
	_, query, _ := strings.Cut(uri[strings.Index(uri, "@")+1:], "?")
	for text := range strings.FieldsFuncSeq(query, func(c rune) bool { return c == '&' || c == ';' }) {
		name, value, _ := strings.Cut(text, "=")
		options = append(options, Option{strings.ToLower(unescape(name)), unescape(value)})
	}
	return options
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// CheckLogin refuses a URI from a caller if the driver would present the
// machine's own cloud or Kubernetes token to the hosts that the URI names.
func CheckLogin(uri string) error {
	for _, option := range Of(uri) {
		if mechanism := strings.ToUpper(option.Value); option.Name == "authmechanism" && (mechanism == "MONGODB-AWS" || mechanism == "MONGODB-OIDC") {
			return errors.New("logs in by " + mechanism + ", which can send this machine's own credentials to the hosts that it names")
		}
	}
	return nil
}

package client

import (
	"errors"
	"net/url"
	"strings"

	"github.com/spf13/pflag"
)

// DefaultURL is where an API listens unless told otherwise.
const DefaultURL = "http://127.0.0.1:8083"

// Options says how to reach a site's API. Files are read again when they change.
type Options struct {
	// URLs are the API's replicas. A user and password in one are sent as basic authentication.
	URLs             []string
	Token, TokenFile string
	// CAFile is trusted in place of the system's authorities. CertFile and KeyFile are for mutual TLS.
	CAFile, CertFile, KeyFile string
}

// Declare adds the flags --NAME, --NAME-token, --NAME-token-file, --NAME-ca, --NAME-cert and
// --NAME-key. What describes the API, as in "the site's API". The URLs that are set become the default.
func (o *Options) Declare(flags *pflag.FlagSet, name, what string) {
	flags.StringSliceVar(&o.URLs, name, o.URLs, "`URL` of "+what+", or of each of its replicas, separated by commas")
	flags.StringVar(&o.Token, name+"-token", "", "`secret` for "+what+"; set it in the environment, where other users cannot read it")
	flags.StringVar(&o.TokenFile, name+"-token-file", "", "`file` that holds that secret")
	flags.StringVar(&o.CAFile, name+"-ca", "", "PEM `file` of the authorities to trust for "+what+", in place of the system's")
	flags.StringVar(&o.CertFile, name+"-cert", "", "PEM `file` of the client certificate to show it")
	flags.StringVar(&o.KeyFile, name+"-key", "", "PEM `file` of that certificate's key")
}

// ParseURL takes an API's URL, or a bare HOST:PORT. Its error quotes nothing, since a URL may hold a password.
func ParseURL(address string) (*url.URL, error) {
	address = strings.TrimRight(strings.TrimSpace(address), "/")
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" ||
		strings.ContainsAny(address, "?#") || strings.Contains(u.Path, "@") {
		return nil, errors.New("an API's address must be a URL such as " + DefaultURL)
	}
	return u, nil
}

func parseToken(contents [][]byte) (string, error) {
	words := strings.Fields(string(contents[0]))
	if len(words) != 1 {
		return "", errors.New("the file must hold the secret and nothing else")
	}
	return words[0], nil
}

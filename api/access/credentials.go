package access

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

const (
	hashPrefix    = "sha256:"
	byCertificate = "certificate"
	// minSecret keeps out short passwords, since nothing slows down guessing.
	minSecret = 16
)

var (
	namePattern = regexp.MustCompile(`^[\pL\pN_.@/-]{1,128}$`)
	commas      = regexp.MustCompile(`\s*,\s*`)
	errName     = errors.New("a name has up to 128 letters, digits and the signs _ . @ / -")
)

// Credentials is a credentials file. A name has a line for each of its secrets.
type Credentials []credential

type credential struct {
	Caller
	// digest is nil for a caller who is known by a client certificate.
	digest []byte
}

// Issue makes a random secret, and the line that admits it.
func Issue(name string, rights Rights) (secret, line string, err error) {
	if !namePattern.MatchString(name) {
		return "", "", errName
	}
	secret = rand.Text()
	return secret, fmt.Sprintf("%s %s %s%x", name, strings.Join(rights.Names(), ","), hashPrefix, digestOf(secret)), nil
}

// ParseCredentials reads lines of NAME RIGHTS SECRET. Its errors quote nothing.
func ParseCredentials(text string) (Credentials, error) {
	var all Credentials
	lines := map[string]int{}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		c, err := parseCredential(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		proof := string(c.digest)
		if c.digest == nil {
			proof = c.Name
		}
		if earlier := lines[proof]; earlier != 0 {
			return nil, fmt.Errorf("line %d has the secret of line %d; give each line its own", i+1, earlier)
		}
		all, lines[proof] = append(all, c), i+1
	}
	if len(all) == 0 {
		return nil, errors.New("it admits nobody; add a line with: lifeboat credential NAME --rights read")
	}
	return all, nil
}

func parseCredential(line string) (c credential, err error) {
	fields := strings.Fields(line)
	if len(fields) >= 3 {
		rights := commas.ReplaceAllString(strings.Join(fields[1:len(fields)-1], " "), ",")
		fields = []string{fields[0], rights, fields[len(fields)-1]}
	} else {
		return c, errors.New("write NAME RIGHTS SECRET, separated by spaces")
	}
	if c.Name = fields[0]; !namePattern.MatchString(c.Name) {
		return c, errName
	}
	if c.Rights, err = ParseRights(fields[1]); err != nil {
		return c, err
	}
	secret := fields[2]
	switch digits, hashed := strings.CutPrefix(strings.ToLower(secret), hashPrefix); {
	case strings.EqualFold(secret, byCertificate):
	case hashed:
		if c.digest, err = hex.DecodeString(digits); err != nil || len(c.digest) != sha256.Size {
			return c, errors.New(hashPrefix + " must be followed by 64 hexadecimal digits")
		}
	case len(secret) < minSecret:
		return c, fmt.Errorf("a secret needs at least %d characters; lifeboat credential makes one", minSecret)
	default:
		c.digest = digestOf(secret)
	}
	return c, nil
}

func digestOf(secret string) []byte {
	digest := sha256.Sum256([]byte(secret))
	return digest[:]
}

// Identify recognises a bearer token or basic authentication, and a verified
// client certificate if the request has neither.
func (all Credentials) Identify(r *http.Request) (Caller, bool) {
	header := r.Header.Get("Authorization")
	name, secret, basic := r.BasicAuth()
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		secret = strings.TrimSpace(token)
	}
	digest := digestOf(secret)
	certified, _ := Certified(r)
	for _, c := range all {
		bySecret := secret != "" && subtle.ConstantTimeCompare(c.digest, digest) == 1 && (!basic || name == c.Name)
		if bySecret || header == "" && c.digest == nil && c.Name == certified {
			return c.Caller, true
		}
	}
	return Caller{}, false
}

// Certified returns the common name of the request's verified client certificate.
func Certified(r *http.Request) (name string, ok bool) {
	if r.TLS == nil || len(r.TLS.VerifiedChains) == 0 {
		return "", false
	}
	return r.TLS.VerifiedChains[0][0].Subject.CommonName, true
}

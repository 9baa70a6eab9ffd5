package config

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/internal/urioptions"
)

// Masked stands for a secret in replies, traces and logs.
const Masked = "********"

const secretWords = `(?i:password|passwd|passphrase|secret|token|credential|jaas|(?:keystore|api|private)[._-]?key|user\.info|authMechanismProperties)`

var (
	secretName = regexp.MustCompile(secretWords)
	// userInfo splits a URI around its password. It runs to the last "@", and
	// needs no scheme, so that a malformed URI gives nothing away either.
	userInfo       = regexp.MustCompile(`(?s)^([^:]*://[^:]*:|[^:]*:)(.*)(@[^@]*)$`)
	userInfoInText = regexp.MustCompile(`(://[^\s:/]*:)[^\s"]*@`)
	secretOption   = regexp.MustCompile(`([?&;][\w.]*` + secretWords + `[\w.]*=)([^&\s"]*)`)
	uriAuthority   = regexp.MustCompile(`^\s*[\w+.-]+://(?:\$\{[^}]*\}|[^/?])*`)
	// linkOption matches the names of options that say where a password goes, or how it is protected on the way.
	linkOption = regexp.MustCompile(`^(tls|ssl|authmechanism|proxy|srv)`)
)

// Mask returns a copy of values that is fit to be shown.
func Mask(keys []Definition, values Values) Values {
	masked := make(Values, len(values))
	for name, value := range values {
		masked[name] = maskValue(keys, name, value)
	}
	return masked
}

// maskValue shows a value whose only secrets are placeholders.
func maskValue(keys []Definition, name, value string) string {
	if filled := Placeholder.ReplaceAllLiteralString(value, Masked); filled != value && maskText(keys, name, filled) == filled {
		return value
	}
	return maskText(keys, name, value)
}

func maskText(keys []Definition, name, value string) string {
	key, declared := find(keys, name)
	secret := key.Type == TypePassword || !declared && secretName.MatchString(name)
	if secret && value != "" && (!declared || !uriAuthority.MatchString(value)) {
		return Masked
	}
	// An "@" may lie in a secret option, or what looks like an option in a password.
	for _, candidate := range []string{maskOptions(value), value} {
		if before, _, after, ok := cutPassword(candidate); ok {
			return before + Masked + maskOptions(after)
		}
	}
	return maskOptions(value)
}

func maskOptions(text string) string { return secretOption.ReplaceAllString(text, "${1}"+Masked) }

func cutPassword(uri string) (before, password, after string, ok bool) {
	parts := userInfo.FindStringSubmatch(uri)
	// A "password" that starts with two slashes is the rest of scheme://user@host.
	if parts == nil || !strings.Contains(parts[1], "://") && strings.HasPrefix(parts[2], "//") {
		return "", "", "", false
	}
	return parts[1], parts[2], parts[3], true
}

// Unmask returns the value that was meant when someone sends a value of the
// key name that may hold masks. A secret goes back only into a URI with the
// same scheme, user, hosts and link options, so it cannot be steered to another server.
func Unmask(keys []Definition, name, sent, stored string) (string, error) {
	if !strings.Contains(sent, Masked) {
		return sent, nil
	}
	shown := maskValue(keys, name, stored)
	if sent == shown {
		return stored, nil
	}
	refused := errors.New("holds the mask " + Masked + ", which stands for a stored secret only while " +
		"the class, the user, the hosts and the options for TLS and login stay the same; send the real secret")
	authority := uriAuthority.FindString(sent)
	if authority == "" || authority != uriAuthority.FindString(shown) || !slices.Equal(linkOptions(sent), linkOptions(shown)) {
		return "", refused
	}
	if before, password, after, ok := cutPassword(sent); ok && password == Masked {
		_, password, _, _ = cutPassword(maskOptions(stored))
		sent = before + password + after
	}
	secrets := map[string]string{}
	for _, option := range secretOption.FindAllStringSubmatch(stored, -1) {
		secrets[option[1][1:]+Masked] = option[0][1:]
	}
	sent = secretOption.ReplaceAllStringFunc(sent, func(option string) string {
		return option[:1] + cmp.Or(secrets[option[1:]], option[1:])
	})
	if strings.Contains(sent, Masked) {
		return "", refused
	}
	return sent, nil
}

// linkOptions counts any option with a placeholder, which may stand for one.
func linkOptions(uri string) []urioptions.Option {
	return slices.DeleteFunc(urioptions.Of(uri), func(option urioptions.Option) bool {
		return !linkOption.MatchString(option.Name) && !strings.Contains(option.Name+option.Value, "${")
	})
}

// Redact masks the secrets of any URI in free text, such as a log line.
func Redact(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return userInfoInText.ReplaceAllString(maskOptions(text), "${1}"+Masked+"@")
}

// RedactValues is Redact for text that may also quote one of values whole.
func RedactValues(keys []Definition, values Values, text string) string {
	for _, key := range keys {
		name := key.Spec().Name
		if value := strings.TrimSpace(values[name]); value != "" {
			text = strings.ReplaceAll(text, value, maskValue(keys, name, value))
		}
	}
	return Redact(text)
}

func find(keys []Definition, name string) (Spec, bool) {
	i := slices.IndexFunc(keys, func(key Definition) bool { return key.Spec().Name == name })
	if i < 0 {
		return Spec{}, false
	}
	return keys[i].Spec(), true
}

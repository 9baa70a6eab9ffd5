// Package keystore reads keys and certificates from PEM, PKCS12 and JKS, which it tells by their contents.
package keystore

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

const (
	certificateBlock = "CERTIFICATE"
	keyBlock         = "PRIVATE KEY"
	pbkdf2           = "1.2.840.113549.1.5.12"
	mostRounds       = 1_000_000
)

// The properties by which Kafka's tools take the passwords. Errors name them.
const (
	StorePassword = "ssl.keystore.password"
	KeyPassword   = "ssl.key.password"
	TrustPassword = "ssl.truststore.password"
)

// Passwords open a keystore, the key in it, and a truststore. Any may be empty.
type Passwords struct{ Store, Key, Trust string }

// pemBlock does not need line breaks, which a properties file takes out of a value.
var pemBlock = regexp.MustCompile(`-----BEGIN ([A-Z ]+)-----([A-Za-z0-9+/=\s]*)-----END`)

// IsPEM reports whether data has the start of a PEM block.
func IsPEM(data []byte) bool { return bytes.Contains(data, []byte("-----BEGIN ")) }

func isJKS(data []byte) bool { return bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}) }

// Trust adds a truststore's certificates to pool, or to a new one if that is nil.
func Trust(pool *x509.CertPool, data []byte, password string) (*x509.CertPool, error) {
	certificates, err := trustedIn(data, password)
	if err != nil || len(certificates) == 0 {
		return nil, cmp.Or(err, errors.New("it holds no certificate"))
	}
	pool = cmp.Or(pool, x509.NewCertPool())
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool, nil
}

func trustedIn(data []byte, password string) (certificates []*x509.Certificate, err error) {
	var blocks []*pem.Block
	switch {
	case isJKS(data):
		blocks, err = jksTrusted(data, password)
	case IsPEM(data):
		blocks, err = pemBlocks(data)
	default:
		if certificates, err = pkcs12.DecodeTrustStore(data, password); err == nil {
			return certificates, nil
		}
		// One store may serve as both keystore and truststore.
		if _, leaf, issuers, notKeystore := pkcs12.DecodeChain(data, password); notKeystore == nil {
			return append(issuers, leaf), nil
		}
		return nil, unopened(TrustPassword, err)
	}
	for _, block := range blocks {
		if block.Type == certificateBlock {
			certificate, bad := x509.ParseCertificate(block.Bytes)
			certificates, err = append(certificates, certificate), cmp.Or(err, bad)
		}
	}
	return certificates, err
}

// Identity gives a keystore's private key and its chain.
func Identity(data []byte, password, passwordOfKey string) (pair tls.Certificate, err error) {
	var blocks []*pem.Block
	switch {
	case isJKS(data):
		blocks, err = jksIdentity(data, password, cmp.Or(passwordOfKey, password))
	case IsPEM(data):
		blocks, err = pemBlocks(data)
	default:
		blocks, err = pkcs12Identity(data, password)
	}
	if err != nil {
		return pair, err
	}
	var text []byte
	keys := 0
	for _, block := range blocks {
		if strings.HasSuffix(block.Type, keyBlock) {
			if keys++; keys > 1 {
				return pair, errors.New("it holds more than one private key")
			}
		}
		if block.Type == "ENCRYPTED "+keyBlock {
			if block, err = decrypt(block, passwordOfKey); err != nil {
				return pair, err
			}
		}
		text = append(text, pem.EncodeToMemory(block)...)
	}
	if pair, err = tls.X509KeyPair(text, text); err != nil {
		return pair, fmt.Errorf("it must hold a private key and its certificate: %w", err)
	}
	return pair, nil
}

func unopened(password string, cause error) error {
	return fmt.Errorf("it is not a PEM, PKCS12 or JKS store, or %s is wrong: %w", password, cause)
}

func pemBlocks(data []byte) (blocks []*pem.Block, err error) {
	for _, match := range pemBlock.FindAllStringSubmatch(string(data), -1) {
		der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(match[2]), ""))
		if err != nil {
			return nil, errors.New("a PEM block is cut short or damaged")
		}
		blocks = append(blocks, &pem.Block{Type: match[1], Bytes: der})
	}
	return blocks, nil
}

func decrypt(block *pem.Block, password string) (plain *pem.Block, err error) {
	wrong := fmt.Errorf("the key is encrypted, and %s does not open it", KeyPassword)
	// The library panics on a ciphertext or an IV of the wrong length.
	defer func() {
		if recover() != nil {
			plain, err = nil, wrong
		}
	}()
	if !affordable(block.Bytes) {
		return nil, fmt.Errorf("an encrypted key must use PBES2 with PBKDF2 and at most %d rounds: convert it with openssl pkcs8 -topk8", mostRounds)
	}
	key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
	if err != nil {
		return nil, wrong
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return &pem.Block{Type: keyBlock, Bytes: der}, err
}

// affordable keeps a key in a connector's config from tying up the process that opens it.
func affordable(der []byte) bool {
	type algorithm[Parameters any] struct {
		ID         asn1.ObjectIdentifier
		Parameters Parameters
	}
	type cost struct {
		Salt   []byte
		Rounds int
	}
	var key struct {
		Scheme algorithm[struct{ Derivation algorithm[cost] }]
	}
	_, err := asn1.Unmarshal(der, &key)
	derivation := key.Scheme.Parameters.Derivation
	return err == nil && derivation.ID.String() == pbkdf2 && derivation.Parameters.Rounds <= mostRounds
}

func pkcs12Identity(data []byte, password string) ([]*pem.Block, error) {
	key, leaf, issuers, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return nil, unopened(StorePassword, err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	blocks := []*pem.Block{{Type: keyBlock, Bytes: der}, {Type: certificateBlock, Bytes: leaf.Raw}}
	for _, issuer := range issuers {
		blocks = append(blocks, &pem.Block{Type: certificateBlock, Bytes: issuer.Raw})
	}
	return blocks, err
}

func jksTrusted(data []byte, password string) (blocks []*pem.Block, err error) {
	store := jks.New()
	if password == "" {
		// The password only salts the checksum at the end, and Java lets it be left out.
		body := data[:max(0, len(data)-sha1.Size)]
		sum := sha1.Sum(slices.Concat([]byte("Mighty Aphrodite"), body))
		data = slices.Concat(body, sum[:])
	}
	if err := store.Load(bytes.NewReader(data), []byte(password)); err != nil {
		return nil, unopened(TrustPassword, err)
	}
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			blocks = append(blocks, &pem.Block{Type: certificateBlock, Bytes: entry.Certificate.Content})
		}
	}
	return blocks, nil
}

// jksIdentity takes the first private key, by alias.
func jksIdentity(data []byte, password, passwordOfKey string) (blocks []*pem.Block, err error) {
	store := jks.New(jks.WithOrderedAliases())
	if err := store.Load(bytes.NewReader(data), []byte(password)); err != nil {
		return nil, unopened(StorePassword, err)
	}
	for _, alias := range store.Aliases() {
		if !store.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := store.GetPrivateKeyEntry(alias, []byte(passwordOfKey))
		if err != nil {
			return nil, fmt.Errorf("%s does not open the private key: %w", KeyPassword, err)
		}
		for _, certificate := range entry.CertificateChain {
			blocks = append(blocks, &pem.Block{Type: certificateBlock, Bytes: certificate.Content})
		}
		return append(blocks, &pem.Block{Type: keyBlock, Bytes: entry.PrivateKey}), nil
	}
	return nil, errors.New("it holds no private key")
}

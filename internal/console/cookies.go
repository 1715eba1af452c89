package console

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/gob"
	"net/http"
	"strconv"
	"time"

	"github.com/tenantry/tenantry/internal/governance"
)

const (
	// A browser keeps 4,096 bytes of a cookie, and Entra's 200 groups need more.
	partSize = 3800
	maxParts = 2
)

// jar keeps values in the browser, encrypted and signed, so that any replica can read them.
type jar struct {
	aead   cipher.AEAD
	secure bool
}

// sealed is gob-encoded, which takes half the room of JSON for a list of GUIDs.
type sealed[T any] struct {
	Value T
	Until time.Time
}

// cookie names a value of one type. The name is sealed in, so that one cannot pass for another.
type cookie[T any] string

func newJar(key []byte, secure bool) (*jar, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &jar{aead, secure}, err
}

func (c cookie[T]) part(j *jar, n int) *http.Cookie {
	name := "tenantry-" + string(c) + "-" + strconv.Itoa(n)
	if j.secure {
		name = "__Host-" + name // which a sibling domain cannot set
	}
	// Strict would hold the cookie back on the way home from Entra, and on links from mail.
	return &http.Cookie{Name: name, Path: "/", HttpOnly: true, Secure: j.secure, SameSite: http.SameSiteLaxMode}
}

func (c cookie[T]) set(j *jar, w http.ResponseWriter, value T, until time.Time) error {
	var plain bytes.Buffer
	if err := gob.NewEncoder(&plain).Encode(sealed[T]{value, until}); err != nil {
		return err
	}
	text := base64.RawURLEncoding.EncodeToString(j.aead.Seal(nil, nil, plain.Bytes(), []byte(c)))
	if len(text) > maxParts*partSize {
		return governance.Refuse(governance.TooLarge, "", "SessionTooLarge",
			"Your sign-in lists too many groups and roles to keep in a cookie. Have the app registration send only the groups that are assigned to it.")
	}
	c.write(j, w, text)
	return nil
}

func (c cookie[T]) clear(j *jar, w http.ResponseWriter) { c.write(j, w, "") }

func (c cookie[T]) write(j *jar, w http.ResponseWriter, text string) {
	for n := range maxParts {
		part, size := c.part(j, n), min(len(text), partSize)
		if part.Value, text = text[:size], text[size:]; size == 0 {
			part.MaxAge = -1
		}
		http.SetCookie(w, part)
	}
}

// get reports false for a value that is absent, altered or past its time.
func (c cookie[T]) get(j *jar, r *http.Request) (value T, ok bool) {
	var text string
	for n := range maxParts {
		if part, err := r.Cookie(c.part(j, n).Name); err == nil {
			text += part.Value
		}
	}
	box, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return value, false
	}
	plain, err := j.aead.Open(nil, nil, box, []byte(c))
	var opened sealed[T]
	if err != nil || gob.NewDecoder(bytes.NewReader(plain)).Decode(&opened) != nil || !time.Now().Before(opened.Until) {
		return value, false
	}
	return opened.Value, true
}

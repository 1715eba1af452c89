package webhooks

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tenantry/tenantry/internal/governance"
	"github.com/tenantry/tenantry/internal/store"
)

const (
	// overlap is how long a secret goes on signing once it has a successor.
	overlap     = 24 * time.Hour
	mostSecrets = 5
	secretSize  = 32
)

var errOtherKey = governance.Refuse(governance.Conflict, "", "EncryptionKeyChanged",
	"The webhook was sealed under another webhooks.encryptionKey. Set that key again, or delete the webhook and create it anew.")

// sealer encrypts a webhook's secrets, bound to its id so that no other row can use them.
type sealer struct{ cipher.AEAD }

func newSealer(key []byte) (*sealer, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	return &sealer{gcm}, err
}

func (s *sealer) seal(id governance.WebhookID, plain []byte) []byte {
	return s.Seal(nil, nil, plain, []byte(id.String()))
}

func (s *sealer) open(id governance.WebhookID, sealed []byte) ([]byte, error) {
	plain, err := s.Open(nil, nil, sealed, []byte(id.String()))
	if err != nil {
		return nil, errOtherKey
	}
	return plain, nil
}

// newSecret returns a sealed secret.
func (s *sealer) newSecret(id governance.WebhookID) []byte {
	key := make([]byte, secretSize)
	rand.Read(key)
	return s.seal(id, []byte("whsec_"+base64.StdEncoding.EncodeToString(key)))
}

// signers returns one for each of the webhook's secrets that is in use.
func (s *sealer) signers(w *store.Webhook, now time.Time) (signers []*standardwebhooks.Webhook, err error) {
	for i, sealed := range w.Secrets {
		if i > 0 && now.Sub(w.SecretsSince[i-1]) >= overlap {
			break
		}
		secret, err := s.open(w.ID, sealed)
		if err != nil {
			return nil, err
		}
		signer, err := standardwebhooks.NewWebhook(string(secret))
		if err != nil {
			return nil, err
		}
		signers = append(signers, signer)
	}
	return signers, nil
}

package dataset

import (
	"crypto/sha256"

	"github.com/tranche/tranche/internal/data/record"
)

// KeyOfIdentity is the key of the row whose identity field has this text.
func KeyOfIdentity(id string) [32]byte {
	quoted := record.String(id)
	return sha256.Sum256([]byte(identityTag + quoted[1:len(quoted)-1]))
}

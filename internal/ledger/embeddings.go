package ledger

import (
	"context"
	"maps"
	"slices"
)

var (
	newEmbeddings    = &table{name: "embeddings", columns: []string{"prefix", "batch", "vector"}, conflict: "ON CONFLICT (prefix) DO NOTHING"}
	selectEmbeddings = "SELECT prefix, vector FROM embeddings WHERE prefix" + inList(1)
)

// EmbeddingKey stands for a model and a text.
type EmbeddingKey int64

// KeyOfEmbedding shortens a hash of the two.
func KeyOfEmbedding(hash []byte) EmbeddingKey { return EmbeddingKey(answerPrefix(hash)) }

// Embeddings returns those of these that any batch has kept.
func (s *Store) Embeddings(ctx context.Context, keys []EmbeddingKey) (map[EmbeddingKey][]byte, error) {
	found := map[EmbeddingKey][]byte{}
	return found, s.read(ctx, func(r *session) error {
		for listed := range slices.Chunk(keys, listedRows) {
			args := make([]any, listedRows)
			for i := range args {
				args[i] = int64(listed[min(i, len(listed)-1)])
			}
			for scan := range r.rows(selectEmbeddings, args...) {
				var key int64
				var vector []byte
				scan(&key, &vector)
				found[EmbeddingKey(key)] = vector
			}
		}
		return nil
	})
}

// KeepEmbeddings stores vectors until the batch that paid for them is deleted.
func (s *Store) KeepEmbeddings(ctx context.Context, of *Batch, vectors map[EmbeddingKey][]byte) error {
	var values []any
	for _, key := range slices.Sorted(maps.Keys(vectors)) {
		values = append(values, int64(key), of.Number, vectors[key])
	}
	return s.write(ctx, func(t *session) error {
		if b := t.batch(of.Number); b == nil || b.UID != of.UID {
			return deleted(of)
		}
		t.insert(newEmbeddings, values...)
		return nil
	})
}

func (s *Store) purgeEmbeddings(ctx context.Context, batch int64) (err error) {
	for more := true; more && err == nil; {
		err = s.write(ctx, func(t *session) error {
			more = t.exec("DELETE FROM embeddings WHERE prefix IN (SELECT prefix FROM embeddings WHERE batch = $1 LIMIT 5000)", batch) > 0
			return nil
		})
	}
	return err
}

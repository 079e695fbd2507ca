package tool

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tranche/tranche/internal/text"
)

type note struct{ Key, Value string }

func (n note) check(env *Env) error {
	const maxKey = 256
	switch {
	case env.Memory == nil:
		return errors.New("this task has no memory")
	case n.Key == "" || len(n.Key) > maxKey:
		return fmt.Errorf("a key must have 1 to %d bytes", maxKey)
	case len(n.Value) > maxOutput:
		return fmt.Errorf("a value may have at most %s; split it over several keys", text.Count(maxOutput, "byte"))
	case strings.Contains(n.Key+n.Value, "\x00"):
		return errors.New("keys and values may not hold a NUL character")
	}
	return nil
}

func remember(ctx context.Context, env *Env, n note) (string, error) {
	if err := n.check(env); err != nil {
		return "", err
	}
	if err := env.Memory.Remember(ctx, n.Key, n.Value); err != nil {
		return "", err
	}
	return "Remembered.", nil
}

func recall(ctx context.Context, env *Env, n note) (string, error) {
	if err := n.check(env); err != nil {
		return "", err
	}
	value, found, err := env.Memory.Recall(ctx, n.Key)
	if err == nil && !found {
		value = fmt.Sprintf("Nothing is remembered under %q.", n.Key)
	}
	return value, err
}

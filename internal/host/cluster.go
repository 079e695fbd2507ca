package host

import (
	"context"
	"errors"
	"log/slog"
)

func (h *Host) executeInCluster(context.Context, string) error { return errors.ErrUnsupported }

func (h *Host) serveInCluster(context.Context, *slog.Logger) {}

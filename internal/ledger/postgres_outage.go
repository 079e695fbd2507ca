package ledger

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tranche/tranche/internal/wait"
)

// readTimeout is how long a read waits for a server that has gone away. Writes wait for good.
const readTimeout = 10 * time.Second

// lost marks an error that came with the loss of a connection.
type lost struct{ error }

func (l lost) Unwrap() error { return l.error }

// IsOutage says whether err came from losing a Postgres server, so that connecting again may cure it.
func IsOutage(err error) bool {
	_, is := errors.AsType[lost](err)
	return is
}

// markLost wraps an error of the driver's if it is one of a connection, not of a statement.
func markLost(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Broken connections, a server that stops or starts, a session that it ended, and too many of them.
		for _, class := range [...]string{"08", "57P", "25P03", "53300"} {
			if strings.HasPrefix(refusal.Code, class) {
				return lost{err}
			}
		}
		return err
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err)
	if connecting || network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, pgconn.ErrConnClosed) {
		return lost{err}
	}
	return err
}

// retryOutages repeats try while it meets an outage and keepTrying agrees.
func retryOutages(ctx context.Context, keepTrying func() bool, try func() error) error {
	for delay := 20 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		if err := try(); !IsOutage(err) || !keepTrying() {
			return err
		}
		if !wait.For(ctx, delay) {
			return ctx.Err()
		}
	}
}

func (db *postgres) retryRead(ctx context.Context, try func() error) error {
	since := time.Now()
	return retryOutages(ctx, func() bool { return db.opened.Load() && time.Since(since) < readTimeout }, func() error { return markLost(try()) })
}

// socket is a connection that its database knows of while it is open.
type socket struct {
	net.Conn
	db *postgres
}

func (s *socket) Close() error {
	s.db.sockets.Delete(s)
	return s.Conn.Close()
}

func (db *postgres) tracking(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		s := &socket{conn, db}
		db.sockets.Store(s, nil)
		return s, nil
	}
}

// hangUp closes every connection. TCP itself takes many minutes to give up on a silent peer.
func (db *postgres) hangUp() {
	for s := range db.sockets.Range {
		_ = s.(*socket).Close() // Its user gets the error.
	}
}

// Package remote moves files to and from object stores, and fetches them from the web.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/tranche/tranche/internal/address"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/text"
)

// stallLimit is how long a server may send nothing.
const stallLimit = 2 * time.Minute

var errStalled = fmt.Errorf("nothing came for %s", text.Duration(stallLimit.Seconds()))

// download copies the body that open returns. It fails rather than pass off a part for the whole.
func download(ctx context.Context, w io.Writer, open func(context.Context) (io.ReadCloser, error)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallLimit, func() { cancel(errStalled) })
	defer watchdog.Stop()
	body, err := open(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	size, err := io.Copy(w, watched{body, watchdog})
	if err == nil || problem.CodeOf(err) != "" {
		return err
	}
	return fmt.Errorf("the connection was lost after %s (%s); nothing was imported, so type the command again", text.Count(size, "byte"), err.Error())
}

type watched struct {
	io.Reader
	watchdog *time.Timer
}

func (w watched) Read(p []byte) (int, error) {
	w.watchdog.Reset(stallLimit)
	return w.Reader.Read(p)
}

var webClient = &http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
	next.Header.Del("Referer") // It would carry a signed address to another host.
	switch {
	case len(via) >= 10:
		return errors.New("it redirects more than 10 times")
	case via[len(via)-1].URL.Scheme == address.HTTPS && next.URL.Scheme != address.HTTPS:
		return errors.New("it redirects to an address that is not https")
	}
	return nil
}}

// Fetch copies the file at an http or https address to w.
func Fetch(ctx context.Context, location string, w io.Writer) error {
	return download(ctx, w, func(ctx context.Context) (io.ReadCloser, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
		if err != nil {
			return nil, errors.New("the address cannot be read; check it, and percent-encode any password in it")
		}
		request.Header.Set("User-Agent", "tranche")
		response, err := webClient.Do(request)
		if err != nil {
			return nil, fmt.Errorf("cannot fetch it: %w", withoutAddress(err))
		}
		if response.StatusCode != http.StatusOK {
			response.Body.Close()
			return nil, fmt.Errorf("the server answered %d %s; check the address, and that it needs no sign-in", response.StatusCode, http.StatusText(response.StatusCode))
		}
		return response.Body, nil
	})
}

// withoutAddress drops the part of an error that repeats the address, with its tokens.
func withoutAddress(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

//go:build unix

package cluster_test

import (
	"bytes"
	"net"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"testing"
)

// proxy stands between one worker and the test's Postgres server.
type proxy struct {
	// store is the database's URL by way of the proxy.
	store string
	// era is odd while the link is cut. A connection of another era stays open and carries nothing.
	era atomic.Int64
	// Of the commits that the server confirms, every dropEvery-th ends its connection unheard.
	dropEvery, commits, dropped atomic.Int64
}

func newProxy(t testing.TB, store string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	direct, err := url.Parse(store)
	must(t, err)
	p := &proxy{store: "postgres://tranche@" + listener.Addr().String() + direct.Path + "?sslmode=disable"}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("unix", filepath.Join(direct.Query().Get("host"), ".s.PGSQL.5432"))
			if err != nil {
				client.Close()
				continue
			}
			era := p.era.Load()
			go p.carry(client, server, era, false)
			go p.carry(server, client, era, true)
		}
	}()
	return p
}

func (p *proxy) cut()  { p.era.Add(1) }
func (p *proxy) heal() { p.era.Add(1) }

func (p *proxy) carry(from, to net.Conn, era int64, answers bool) {
	defer from.Close()
	linked := func() bool { return era%2 == 0 && p.era.Load() == era }
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if every := p.dropEvery.Load(); answers && every > 0 && bytes.Contains(buffer[:n], []byte("COMMIT\x00")) && p.commits.Add(1)%every == 0 {
			p.dropped.Add(1)
			err = net.ErrClosed
		}
		if err == nil && linked() {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			if linked() {
				to.Close()
			}
			return
		}
	}
}

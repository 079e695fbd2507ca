package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche/internal/front/observe"
	"github.com/tranche/tranche/internal/front/openaibatch"
	"github.com/tranche/tranche/internal/front/terminal"
	"github.com/tranche/tranche/internal/front/web"
	"github.com/tranche/tranche/internal/problem"
	"github.com/tranche/tranche/internal/provider"
)

// shutdownTimeout is how long requests may go on once the server has been told to stop.
const shutdownTimeout = 5 * time.Second

type serving struct {
	*app
	address      string
	uploadMiB    int64
	options      web.Options
	tokenIsGiven bool
}

func (a *app) serveCommand() *cobra.Command {
	s := &serving{app: a}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the web pages and the HTTP API, and execute running batches",
		Long: `Serve the web pages, the HTTP API and OpenAI's Batch API, and execute every running
batch in the store, until stopped. Callers need the token in TRANCHE_TOKEN; without
that variable a token is made, and a sign-in link is printed.`,
		Example: "  tranche serve\n  TRANCHE_TOKEN=… tranche serve --addr 0.0.0.0:8372 --allow-host batches.example.com",
		Args:    needs(),
		RunE:    func(command *cobra.Command, _ []string) error { return s.serve(command.Context()) },
	}
	flags := command.Flags()
	flags.StringVar(&s.address, "addr", "127.0.0.1:8372", "listen on `HOST:PORT`; port 0 takes any that is free")
	flags.StringSliceVar(&s.options.Hosts, "allow-host", nil, "also answer to this host `NAME` (repeatable)")
	flags.Int64Var(&s.uploadMiB, "max-upload", 1024, "refuse an upload of more than `N` MiB")
	flags.BoolVar(&s.options.Allow.Paths, "allow-paths", false, "let jobs sent over HTTP name files and folders on this machine")
	flags.BoolVar(&s.options.Allow.Addresses, "allow-addresses", false, "let jobs sent over HTTP name databases, buckets and URLs, with this machine's access to them")
	flags.BoolVar(&s.options.Allow.Commands, "allow-commands", false, "let jobs sent over HTTP name commands, and tools that run programs")
	flags.BoolVar(&s.options.Allow.Approvals, "allow-approvals", false, "let jobs sent over HTTP approve tools")
	a.registerNoSandbox(flags)
	return command
}

func (s *serving) serve(ctx context.Context) error {
	if s.uploadMiB < 1 || s.uploadMiB > 1<<30 {
		return problem.New(problem.Usage, "--max-upload is a number of MiB, from 1 upwards")
	}
	listener, err := s.listen(ctx)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := s.open(ctx); err != nil {
		return err
	}
	if s.options.WorkDir, err = os.Getwd(); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	log := s.logger()
	// What handlers and libraries log goes to the same place, in the same form.
	slog.SetDefault(log)
	server := &http.Server{
		Handler: s.handler(ctx, log), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelError),
	}
	if err := s.announce(listener.Addr().(*net.TCPAddr)); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() {
		ended <- server.Serve(listener)
		stop()
	}()
	s.hostBatches(ctx, s.host(), log)
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(stopping) != nil {
		_ = server.Close() // What is cut off here was too slow to wait for.
	}
	if err := <-ended; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *serving) listen(ctx context.Context) (net.Listener, error) {
	host, port, err := net.SplitHostPort(s.address)
	if err != nil {
		return nil, problem.New(problem.Usage, "--addr %q is not HOST:PORT; write it as in 127.0.0.1:8372", s.address)
	}
	// Other machines are let in only by naming an address, never by leaving it out.
	host = cmp.Or(host, "127.0.0.1")
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, problem.New(problem.Usage, "%w; choose another address with --addr, where port 0 takes any that is free", err)
	}
	if !net.ParseIP(host).IsUnspecified() {
		s.options.Hosts = append(s.options.Hosts, host)
	}
	return listener, nil
}

func (s *serving) handler(ctx context.Context, log *slog.Logger) *web.Server {
	given := strings.TrimSpace(os.Getenv("TRANCHE_TOKEN"))
	s.options.Token, s.tokenIsGiven = cmp.Or(given, rand.Text()), given != ""
	s.metrics = observe.NewMetrics(s.svc.Store)
	s.options.Log, s.options.Answered, s.options.MaxUploadBytes = log, s.metrics.Answered, s.uploadMiB<<20
	s.options.Mounts = map[string]http.Handler{"/v1/": openaibatch.Handler(s.svc, s.options.MaxUploadBytes), "GET /metrics": s.metrics}
	for _, m := range s.knownModels(provider.Keys(s.cfg)) {
		if m.Profile || m.KeyVariable != "" {
			s.options.Models = append(s.options.Models, web.Model{Name: m.Name, Price: m.Price, Provider: m.Provider, KeyVariable: m.KeyVariable, KeyFound: m.KeyFound})
		}
	}
	return web.New(ctx, s.svc, s.options)
}

// announce says where the server is. A token that was given is never printed.
func (s *serving) announce(address *net.TCPAddr) error {
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	if !address.IP.IsLoopback() {
		s.warn("other machines can reach this address, and it has no TLS; put a proxy with TLS before it, and name that with --allow-host")
	}
	where := map[string]string{"address": address.String(), "url": "http://" + net.JoinHostPort(host, strconv.Itoa(address.Port))}
	if !s.tokenIsGiven {
		where["token"], where["sign_in_url"] = s.options.Token, where["url"]+"/signin?token="+s.options.Token
	}
	return s.print(where, func() {
		s.out.Line("Serving on %s", terminal.Strong.Of(where["url"]))
		if !s.tokenIsGiven {
			s.out.Line("Sign in at %s", terminal.Command.Of(where["sign_in_url"]))
		}
	})
}

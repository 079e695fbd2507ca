package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/tranche/tranche/internal/ledger"
)

// flushTimeout is how long a collector may hold up the end of a command.
const flushTimeout = 5 * time.Second

// Tracer turns the history of each finished item into a trace.
type Tracer struct {
	store    *ledger.Store
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// NewTracer returns nil unless OpenTelemetry's environment variables ask for traces.
func NewTracer(ctx context.Context, store *ledger.Store, version string) (*Tracer, error) {
	if wanted, err := tracesWanted(); !wanted {
		return nil, err
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	// The environment comes last, so that OTEL_SERVICE_NAME wins.
	about, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "tranche"), attribute.String("service.version", version)), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	options := []sdk.BatchSpanProcessorOption{}
	if os.Getenv("OTEL_BSP_MAX_QUEUE_SIZE") == "" {
		// Hundreds of items can end at once, which the usual 2,048 spans would not hold.
		options = append(options, sdk.WithMaxQueueSize(1<<15))
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter, options...), sdk.WithResource(about), sdk.WithIDGenerator(derivedIDs{}))
	return &Tracer{store: store, provider: provider, tracer: provider.Tracer("tranche")}, nil
}

func tracesWanted() (bool, error) {
	setting := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name))) }
	exporter, endpoint := setting("TRACES_EXPORTER"), cmp.Or(setting("EXPORTER_OTLP_TRACES_ENDPOINT"), setting("EXPORTER_OTLP_ENDPOINT"))
	switch {
	case setting("SDK_DISABLED") == "true" || exporter == "none" || exporter == "" && endpoint == "":
		return false, nil
	case exporter != "" && !strings.Contains(exporter, "otlp"):
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %q, and only otlp is supported", exporter)
	case cmp.Or(setting("EXPORTER_OTLP_TRACES_PROTOCOL"), setting("EXPORTER_OTLP_PROTOCOL")) == "grpc":
		return false, errors.New("gRPC is not supported; set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, and use the collector's HTTP port")
	}
	return true, nil
}

// Close sends the spans that are still queued.
func (t *Tracer) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	return t.provider.Shutdown(ctx)
}

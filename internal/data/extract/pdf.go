package extract

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/klippa-app/go-pdfium"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/tranche/tranche/internal/spec/job"
	"github.com/tranche/tranche/internal/text"
)

const (
	// maxMemoryPages gives PDFium 256 MiB.
	maxMemoryPages = 4096
	// PDFium keeps what it has parsed until a document is closed, so a long one is opened again after so many pages.
	pagesPerOpening = 200
)

const errTooManyPages = Unreadable("too large: it is over the limit of 5,000 pages; divide it")

// pdfEngine runs PDFium as WebAssembly, where it can reach no file but the one that it is given. It starts at the first PDF.
type pdfEngine struct {
	pool     pdfium.Pool
	instance pdfium.Pdfium
	// stop ends whatever PDFium is doing.
	stop context.CancelFunc
	// compiled spares a restart the compiling.
	compiled wazero.CompilationCache
}

func (e *pdfEngine) start() (err error) {
	if e.compiled == nil {
		e.compiled = wazero.NewCompilationCache()
		// This is machine code, so it is never kept in a store, which may come from elsewhere.
		if dir := userCache("pdfium"); dir != "" {
			if onDisk, err := wazero.NewCompilationCacheWithDir(dir); err == nil {
				e.compiled = onDisk
			}
		}
	}
	var ctx context.Context
	ctx, e.stop = context.WithCancel(experimental.WithCompilationWorkers(context.Background(), min(runtime.GOMAXPROCS(0), 4)))
	e.pool, err = webassembly.Init(webassembly.Config{
		Context: ctx, MaxIdle: 1, MaxTotal: 1, FSConfig: wazero.NewFSConfig(), Stdout: io.Discard, Stderr: io.Discard,
		RuntimeConfig: wazero.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
			WithCompilationCache(e.compiled).WithMemoryLimitPages(maxMemoryPages).WithCloseOnContextDone(true),
	})
	if err == nil {
		e.instance, err = e.pool.GetInstanceWithContext(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot start the PDF reader: %w", err)
	}
	return nil
}

// discard drops an instance that may be broken.
func (e *pdfEngine) discard() {
	if e.pool != nil {
		_ = e.pool.Close()
		e.stop()
	}
	e.pool, e.instance = nil, nil
}

func (e *pdfEngine) close() {
	if e.discard(); e.compiled != nil {
		_ = e.compiled.Close(context.Background())
		e.compiled = nil
	}
}

func (e *pdfEngine) text(ctx context.Context, file *io.SectionReader) (string, error) {
	if file.Size() == 0 {
		return "", Unreadable("damaged: the file is empty")
	}
	if e.instance == nil {
		if err := e.start(); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(maxPageTime, func() { cancel(errTooSlow) })
	defer stalled.Stop()
	release := context.AfterFunc(ctx, e.stop)
	content, err := readPages(e.instance, file, func() { stalled.Reset(maxPageTime) })
	if !release() {
		e.discard()
		return "", context.Cause(ctx)
	}
	switch _, explained := errors.AsType[Unreadable](err); {
	case err == nil || explained:
		return content, err
	case errors.Is(err, pdferrors.ErrPassword), errors.Is(err, pdferrors.ErrSecurity):
		return "", errEncrypted
	case errors.Is(err, pdferrors.ErrFormat), errors.Is(err, pdferrors.ErrFile):
		return "", Unreadable("damaged: it is not a whole PDF; get the file again")
	}
	e.discard()
	return "", unreadable("damaged: a part of it cannot be read, or needs over the limit of 256 MiB (%s)", text.Line(strings.SplitN(err.Error(), "\n", 2)[0], 80))
}

func readPages(p pdfium.Pdfium, file *io.SectionReader, progress func()) (string, error) {
	var out writer
	flow := layout{out: &out}
	var scanned, drawn []string
	readSome := func(from int) (pages int, _ error) {
		opened, err := p.OpenDocument(&requests.OpenDocument{FileReader: io.NewSectionReader(file, 0, file.Size()), FileReaderSize: file.Size()})
		if err != nil {
			return 0, err
		}
		defer p.FPDF_CloseDocument(&requests.FPDF_CloseDocument{Document: opened.Document}) //nolint:errcheck // It was only read.
		counted, err := p.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
		if err != nil {
			return 0, err
		}
		if counted.PageCount > maxPages {
			return 0, errTooManyPages
		}
		for index := from; index < min(from+pagesPerOpening, counted.PageCount); index++ {
			progress()
			switch content, err := writePage(&flow, p, opened.Document, index); {
			case err != nil:
				return 0, fmt.Errorf("page %d: %w", index+1, err)
			case out.Len() > maxTextBytes:
				return 0, errTooLong
			case content == scan:
				scanned = append(scanned, strconv.Itoa(index+1))
			case content == drawing:
				drawn = append(drawn, strconv.Itoa(index+1))
			}
		}
		return counted.PageCount, nil
	}
	for from, pages := 0, 1; from < pages; from += pagesPerOpening {
		var err error
		if pages, err = readSome(from); err != nil {
			return "", err
		}
	}
	if len(scanned) == 0 && strings.TrimSpace(out.String()) == "" {
		scanned = drawn
	}
	switch len(scanned) {
	case 0:
		return out.String(), nil
	case 1:
		return "", unreadable("%spage %s is a picture, with no text to read", job.Scanned, scanned[0])
	}
	return "", unreadable("%spages %s are pictures, with no text to read", job.Scanned, text.List(scanned, 5))
}

package openaibatch

import (
	"context"
	"io"
	"mime"
	"net/http"
	"strconv"

	"github.com/tranche/tranche/internal/problem"
)

const (
	uploadPurpose = "batch"
	resultPurpose = "batch_output"
	maxFiles      = 10_000
)

type fileObject struct {
	ID        string `json:"id"`
	Object    string `json:"object"`
	Bytes     int64  `json:"bytes"`
	CreatedAt int64  `json:"created_at"`
	ExpiresAt int64  `json:"expires_at,omitempty"`
	Filename  string `json:"filename"`
	Purpose   string `json:"purpose"`
	Status    string `json:"status"`
}

func describeFile(file *RequestFile, purpose string) *fileObject {
	object := &fileObject{ID: file.ID, Object: "file", Bytes: file.Bytes, CreatedAt: file.CreatedAt.Unix(), Filename: file.Name, Purpose: purpose, Status: "processed"}
	if !file.ExpiresAt.IsZero() {
		object.ExpiresAt = file.ExpiresAt.Unix()
	}
	return object
}

// openFile is an upload or a batch's results.
type openFile struct {
	*fileObject
	copyTo func(io.Writer) error
	remove func() error
}

func (a *api) open(ctx context.Context, id string) (*openFile, error) {
	if batchID, isResult := batchOfResult(id); isResult {
		return a.openResult(ctx, batchID, id)
	}
	file, err := a.orders.RequestFile(ctx, id)
	if err != nil {
		return nil, err
	}
	return &openFile{
		fileObject: describeFile(file, uploadPurpose),
		copyTo:     func(w io.Writer) error { return a.orders.CopyRequestFile(ctx, id, w) },
		remove:     func() error { return a.orders.DeleteRequestFile(ctx, id) },
	}, nil
}

func (a *api) showFile(r *http.Request) (any, error) { return a.open(r.Context(), r.PathValue("id")) }

func (a *api) deleteFile(r *http.Request) (any, error) {
	file, err := a.open(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return map[string]any{"id": file.ID, "object": "file", "deleted": true}, file.remove()
}

func (a *api) download(w http.ResponseWriter, r *http.Request) {
	file, err := a.open(r.Context(), r.PathValue("id"))
	if err != nil {
		refuse(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Filename}))
	w.Header().Set("Content-Length", strconv.FormatInt(file.Bytes, 10))
	if err := file.copyTo(w); err != nil {
		logFailure(r, err)
		// Dropping the connection is the only way left to say that the file is not whole.
		panic(http.ErrAbortHandler)
	}
}

func (a *api) listFiles(r *http.Request) (any, error) {
	ctx, purpose := r.Context(), r.URL.Query().Get("purpose")
	w, err := windowOf(r, maxFiles, maxFiles)
	var uploads, results []string
	if err == nil && (purpose == "" || purpose == uploadPurpose) {
		uploads, err = a.orders.RequestFileIDs(ctx)
	}
	if err == nil && (purpose == "" || purpose == resultPurpose) {
		results, err = a.resultIDs(ctx)
	}
	if err != nil {
		return nil, err
	}
	return pageOf(w, append(uploads, results...), func(id string) (*openFile, error) { return a.open(ctx, id) })
}

func (a *api) resultIDs(ctx context.Context) (ids []string, _ error) {
	batchIDs, err := a.orders.RequestBatchIDs(ctx)
	if err != nil {
		return nil, err
	}
	for _, batchID := range batchIDs {
		b, err := a.orders.RequestBatch(ctx, batchID)
		if problem.CodeOf(err) == problem.NotFound {
			continue
		}
		if err != nil {
			return nil, err
		}
		for _, kind := range [...]resultKind{outputs, failures} {
			if id := resultID(b, kind); id != "" {
				ids = append(ids, id)
			}
		}
	}
	return ids, nil
}

package openaibatch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strconv"
	"time"

	"github.com/tranche/tranche/internal/text"
)

const (
	// formBytes is the room for all of an upload that is not the file.
	formBytes  = 64 << 10
	sweepEvery = time.Hour
	// These bound how long a file may ask to be kept.
	minLifeSeconds, maxLifeSeconds = 3600, 30 * 24 * 3600
)

// form is an upload that is being read. Its fields may come before or after its file.
type form struct {
	parts  *multipart.Reader
	fields map[string]string
	// file is what is left to read of the file, and maxBytes its limit.
	file     io.Reader
	maxBytes int64
}

func (a *api) upload(r *http.Request) (any, error) {
	if now, last := time.Now(), a.sweptAt.Load(); now.Sub(time.Unix(last, 0)) > sweepEvery && a.sweptAt.CompareAndSwap(last, now.Unix()) {
		if err := a.orders.SweepRequestFiles(r.Context(), now); err != nil {
			return nil, err
		}
	}
	r.Body = http.MaxBytesReader(nil, r.Body, min(a.maxUploadBytes, 1<<62)+formBytes)
	parts, err := r.MultipartReader()
	if err != nil {
		return nil, invalid("", "send the file as multipart/form-data, with the fields file and purpose")
	}
	f := &form{parts: parts, fields: map[string]string{}, maxBytes: a.maxUploadBytes}
	content, err := f.nextFile()
	if err != nil {
		return nil, err
	}
	if content == nil {
		return nil, invalid("file", "file is missing")
	}
	f.file = http.MaxBytesReader(nil, content, a.maxUploadBytes)
	file, err := a.orders.PutRequestFile(r.Context(), f, func(file *RequestFile) error {
		file.Name = cmp.Or(text.Line(content.FileName(), 255), "requests.jsonl")
		return f.finish(file)
	})
	if err != nil {
		return nil, err
	}
	return describeFile(file, uploadPurpose), nil
}

// nextFile reads fields up to a file, or to the end, where it returns nil.
func (f *form) nextFile() (*multipart.Part, error) {
	for {
		part, err := f.parts.NextPart()
		if err == io.EOF { // A wrapped EOF is a form that was cut short.
			return nil, nil
		}
		if err != nil {
			return nil, f.explain(err)
		}
		switch name := part.FormName(); name {
		case "file":
			return part, nil
		case "purpose", "expires_after[anchor]", "expires_after[seconds]":
			value, err := io.ReadAll(io.LimitReader(part, 100))
			if err != nil {
				return nil, f.explain(err)
			}
			f.fields[name] = string(value)
		default:
			return nil, invalid(text.Clip(name, 100), "an upload has no field %q", text.Clip(name, 100))
		}
	}
}

// Read reads the file, and blames the request for any failure.
func (f *form) Read(into []byte) (int, error) {
	n, err := f.file.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		err = f.explain(err)
	}
	return n, err
}

func (f *form) explain(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &refusal{status: http.StatusRequestEntityTooLarge, code: "file_too_large", param: "file",
			message: fmt.Sprintf("the file is over this server's limit of %s; split it, or start tranche serve with a higher --max-upload", text.Count(f.maxBytes, "byte"))}
	}
	return invalid("file", "the upload cannot be read: %v", err)
}

// finish reads what follows the file, and checks all the fields.
func (f *form) finish(file *RequestFile) error {
	switch second, err := f.nextFile(); {
	case err != nil:
		return err
	case second != nil:
		return invalid("file", "upload one file at a time")
	case f.fields["purpose"] != uploadPurpose:
		return invalid("purpose", "purpose must be %q", uploadPurpose)
	case file.Bytes == 0:
		return invalid("file", "the file is empty")
	}
	anchor, seconds := f.fields["expires_after[anchor]"], f.fields["expires_after[seconds]"]
	if anchor == "" && seconds == "" {
		return nil
	}
	life := expiry{Anchor: anchor}
	life.Seconds, _ = strconv.ParseInt(seconds, 10, 64) // What is no number is out of range.
	file.ExpiresAt = file.CreatedAt.Add(time.Duration(life.Seconds) * time.Second)
	return life.check("expires_after")
}

// expiry says how long a file is kept.
type expiry struct {
	Anchor  string `json:"anchor"`
	Seconds int64  `json:"seconds"`
}

func (e *expiry) check(param string) error {
	if e.Anchor != "created_at" || e.Seconds < minLifeSeconds || e.Seconds > maxLifeSeconds {
		return invalid(param, "%s needs the anchor created_at, and from %d to %d seconds", param, minLifeSeconds, maxLifeSeconds)
	}
	return nil
}

package remote

import (
	"context"
	"io"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	partBytes = 16 << 20
	maxParts  = 10_000
)

// Upload is an object to put.
type Upload struct {
	Key      string
	Content  *io.SectionReader
	Metadata map[string]string
}

// Put stores an object, which appears whole or not at all.
func (b *Bucket) Put(ctx context.Context, u Upload) error {
	if u.Content.Size() <= partBytes {
		_, err := b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: b.name, Key: &u.Key, Body: u.Content, Metadata: u.Metadata})
		return b.explain(err)
	}
	upload, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: b.name, Key: &u.Key, Metadata: u.Metadata})
	if err != nil {
		return b.explain(err)
	}
	parts, err := b.putParts(ctx, u, upload.UploadId)
	if err == nil {
		_, err = b.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: b.name, Key: &u.Key, UploadId: upload.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
	}
	if err != nil {
		b.abort(ctx, u.Key, upload.UploadId)
	}
	return b.explain(err)
}

func (b *Bucket) putParts(ctx context.Context, u Upload, id *string) (parts []types.CompletedPart, _ error) {
	// A checksum of a part would have to be announced with the upload.
	plain := func(o *s3.Options) { o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired }
	total := u.Content.Size()
	for at, size := int64(0), max(partBytes, total/maxParts+1); at < total; at += size {
		number := aws.Int32(int32(len(parts) + 1))
		part, err := b.client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: b.name, Key: &u.Key, UploadId: id, PartNumber: number, Body: io.NewSectionReader(u.Content, at, min(size, total-at)),
		}, plain)
		if err != nil {
			return nil, err
		}
		parts = append(parts, types.CompletedPart{ETag: part.ETag, PartNumber: number})
	}
	return parts, nil
}

// abort frees an upload's parts. If it fails they stay, but never as an object.
func (b *Bucket) abort(ctx context.Context, key string, id *string) {
	_, _ = b.client.AbortMultipartUpload(context.WithoutCancel(ctx), &s3.AbortMultipartUploadInput{Bucket: b.name, Key: &key, UploadId: id})
}

// CheckPut finds out whether an object may be put, by beginning an upload and giving it up.
func (b *Bucket) CheckPut(ctx context.Context, key string) error {
	upload, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: b.name, Key: &key})
	if err == nil {
		b.abort(ctx, key, upload.UploadId)
	}
	return b.explain(err)
}

// Copy gives an object a second key.
func (b *Bucket) Copy(ctx context.Context, from, to string) error {
	source := strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(*b.name + "/" + from))
	_, err := b.client.CopyObject(ctx, &s3.CopyObjectInput{Bucket: b.name, Key: &to, CopySource: &source})
	return b.explain(err)
}

// Delete removes an object.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: &key})
	return b.explain(err)
}

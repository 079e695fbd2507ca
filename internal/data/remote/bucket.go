package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/tranche/tranche/internal/address"
)

// Bucket is one of S3, or of a compatible server. Its errors for a missing or forbidden object match fs.ErrNotExist and fs.ErrPermission.
type Bucket struct {
	client *s3.Client
	name   *string
	// noKeys is why requests go unsigned, as a public bucket allows.
	noKeys error
}

// OpenBucket connects as the AWS tools do, and also returns the key or the prefix in an address.
func OpenBucket(ctx context.Context, location string) (b *Bucket, key string, err error) {
	_, rest := address.Split(location)
	name, key, _ := strings.Cut(rest, "/")
	if name == "" || address.HasSecret(location) {
		return nil, "", errors.New("write s3://BUCKET/KEY, with the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY and any other server in AWS_ENDPOINT_URL")
	}
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = stallLimit })
	settings, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion("us-east-1"), config.WithHTTPClient(client), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, "", fmt.Errorf("the AWS configuration cannot be read: %w", err)
	}
	b = &Bucket{name: &name}
	if _, b.noKeys = settings.Credentials.Retrieve(ctx); b.noKeys != nil {
		settings.Credentials = aws.AnonymousCredentials{}
	}
	b.client = s3.NewFromConfig(settings, func(o *s3.Options) {
		if o.BaseEndpoint != nil {
			// Other servers seldom have a host name for each bucket, or S3's newer checksums.
			o.UsePathStyle, o.RequestChecksumCalculation = true, aws.RequestChecksumCalculationWhenRequired
		}
	})
	return b, key, b.findRegion(ctx)
}

// findRegion follows a bucket to its region, which S3 names also when it refuses the question.
func (b *Bucket) findRegion(ctx context.Context) error {
	_, err := b.client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: b.name})
	switch status := statusOf(err); {
	case err != nil && status == 0:
		return b.explain(err)
	case status == http.StatusNotFound:
		return fmt.Errorf("there is no bucket %q; check its name, and AWS_ENDPOINT_URL", *b.name)
	case status != 0:
		refusal, _ := errors.AsType[*awshttp.ResponseError](err)
		region := refusal.Response.Header.Get("X-Amz-Bucket-Region")
		b.client = s3.New(b.client.Options(), func(o *s3.Options) { o.Region = cmp.Or(region, o.Region) })
	}
	return nil
}

// statusOf is 0 unless the server refused.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return refusal.HTTPStatusCode()
	}
	return 0
}

// explain shortens the SDK's errors to their cause and the remedy.
func (b *Bucket) explain(err error) error {
	cause := err
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		cause = errors.New(strings.TrimSuffix(refusal.ErrorCode()+": "+refusal.ErrorMessage(), ": "))
	}
	switch status := statusOf(err); {
	case err == nil:
		return nil
	case status == http.StatusNotFound:
		return fs.ErrNotExist
	case status == http.StatusForbidden && b.noKeys != nil:
		return fmt.Errorf("%w, and no AWS keys were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE", fs.ErrPermission)
	case status == http.StatusForbidden:
		return fmt.Errorf("%w (%w); check the AWS keys and what they may do", fs.ErrPermission, cause)
	case status == 0:
		return fmt.Errorf("cannot reach the object store: %w; check the network, and AWS_ENDPOINT_URL", withoutAddress(err))
	}
	return fmt.Errorf("the object store refused: %w", cause)
}

// Get copies an object to w.
func (b *Bucket) Get(ctx context.Context, key string, w io.Writer) error {
	return download(ctx, w, func(ctx context.Context) (io.ReadCloser, error) {
		object, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: b.name, Key: &key})
		if err != nil {
			return nil, b.explain(err)
		}
		return object.Body, nil
	})
}

// Object is a file under a prefix.
type Object struct {
	// Name is the key without the prefix.
	Name string
	Size int64
}

// List returns the objects under a prefix, which ends in a slash or is "".
func (b *Bucket) List(ctx context.Context, prefix string) (objects []Object, _ error) {
	for pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: b.name, Prefix: &prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.explain(err)
		}
		for _, object := range page.Contents {
			if key := aws.ToString(object.Key); !strings.HasSuffix(key, "/") {
				objects = append(objects, Object{strings.TrimPrefix(key, prefix), aws.ToInt64(object.Size)})
			}
		}
	}
	return objects, nil
}

// Metadata returns what an object was put with.
func (b *Bucket) Metadata(ctx context.Context, key string) (map[string]string, error) {
	head, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.name, Key: &key})
	if err != nil {
		return nil, b.explain(err)
	}
	return head.Metadata, nil
}

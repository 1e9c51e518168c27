package bus

import (
	"bytes"
	"context"
	"time"
)

// TrustedJob is one file in the hub's directory of jobs. Its content is in Trusted, under its hash.
type TrustedJob struct {
	ID    string    `json:"id"`
	Bytes int64     `json:"bytes"`
	Added time.Time `json:"added"`
	Hash  string    `json:"hash"`
}

// Trusted holds the hub's jobs and the list of them. Collectors can only read it.
func (b *Bus) Trusted() BlobStore { return BlobStore{b, trustedBucket} }

// PutJobList stores a list of jobs, and returns the hash by which assignments name it.
func (b *Bus) PutJobList(ctx context.Context, list []TrustedJob) (string, error) {
	data, err := marshalList(list)
	if err != nil {
		return "", err
	}
	hash := computeHash(data)
	return hash, b.Trusted().Put(ctx, hash, bytes.NewReader(data))
}

// JobList fetches what PutJobList stored.
func (b *Bus) JobList(ctx context.Context, hash string) (list []TrustedJob, err error) {
	var data bytes.Buffer
	if err := b.Trusted().Get(ctx, hash, &data); err != nil {
		return nil, err
	}
	return unmarshalList[TrustedJob](data.Bytes())
}

package notify

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// openWebhook takes the signing secret from the URL's fragment, the one part that is never sent.
func openWebhook(address *url.URL) (sendFunc, error) {
	signer, err := newSigner(address.Fragment)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, message domain.Message) error {
		body, err := encodeJSON(message)
		if err != nil {
			return err
		}
		id, now := url.PathEscape(message.ID), time.Now()
		header := http.Header{"Content-Type": {"application/json"}}
		header.Set(webhooks.HeaderWebhookID, id)
		header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
		if signer != nil {
			signature, err := signer.Sign(id, now, body)
			if err != nil {
				return err
			}
			header.Set(webhooks.HeaderWebhookSignature, signature)
		}
		return sendRequest(ctx, http.MethodPost, toHTTPURL(address), header, body)
	}, nil
}

func newSigner(fragment string) (*webhooks.Webhook, error) {
	secret, hasPrefix := strings.CutPrefix(fragment, "secret=")
	switch {
	case fragment == "":
		return nil, nil
	case !hasPrefix || secret == "":
		return nil, errors.New("the part after # must be secret=SECRET")
	case !strings.HasPrefix(secret, "whsec_"):
		return webhooks.NewWebhookRaw([]byte(secret))
	}
	signer, err := webhooks.NewWebhook(secret)
	if err != nil {
		return nil, errors.New("a secret that starts with whsec_ must continue in base64")
	}
	return signer, nil
}

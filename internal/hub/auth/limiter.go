package auth

import (
	"net/http"
	"net/netip"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

const (
	// An address may try ten wrong tokens, and then one every six seconds.
	failuresPerSecond = 1.0 / 6
	failureBurst      = 10
	// One token may push for a thousand machines twice a second.
	requestsPerSecond = 2000
	requestBurst      = 4000
)

// limiter keeps a token bucket for each of the latest keys.
type limiter struct {
	rate    rate.Limit
	burst   int
	mu      sync.Mutex
	buckets *simplelru.LRU[string, *rate.Limiter]
}

func newLimiter(perSecond rate.Limit, burst int) *limiter {
	buckets, _ := simplelru.NewLRU[string, *rate.Limiter](4096, nil) // Only a size under 1 fails.
	return &limiter{rate: perSecond, burst: burst, buckets: buckets}
}

func (l *limiter) getBucket(key string) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket, ok := l.buckets.Get(key)
	if !ok {
		bucket = rate.NewLimiter(l.rate, l.burst)
		l.buckets.Add(key, bucket)
	}
	return bucket
}

// clientNetwork returns the network that a request came from. One host usually holds a whole IPv6 /64.
func clientNetwork(r *http.Request) string {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	network, _ := peer.Addr().Unmap().Prefix(min(64, peer.Addr().Unmap().BitLen()))
	return network.String()
}

package sink

import (
	"bytes"
	"context"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/schemas"
	"github.com/lifeboat-dr/lifeboat/test/proxy"
)

// rival starts another sink of the script's stream.
func (s *script) rival(ctx context.Context, generation int64, uri string) chan error {
	ended := make(chan error, 1)
	go func() { ended <- s.sink(ctx, generation, uri) }()
	return ended
}

// outlast sends empty frames until a sink has noticed that it has a successor.
func (s *script) outlast(ended chan error) {
	for len(ended) == 0 {
		s.closeFrame()
	}
	err := <-ended
	require.False(s.t, fault.Is(err), err)
}

func TestASinkHeldUpInACreateSparesItsSuccessorsCollection(t *testing.T) {
	s := newScript(t)
	s.send(0, s.next(schemas.Drop, nil, mongodb.Spec{}))
	s.closeFrame()
	s.requireReached()

	var link proxy.Proxy
	defer link.Close()
	direct, err := url.Parse(testURI)
	require.NoError(t, err)
	front, err := link.Front(t.Context(), direct.Host)
	require.NoError(t, err)
	stale := s.rival(t.Context(), 2, "mongodb://"+front+"/?directConnection=true")
	s.outlast(s.ended)

	var intended atomic.Bool
	lookUp := &proxy.Harm{Stray: func(request []byte) bool {
		intended.CompareAndSwap(false, bytes.Contains(request, []byte("intent\x00")))
		return intended.Load() && bytes.Contains(request, []byte("listCollections\x00"))
	}}
	release := link.Begin(lookUp)
	defer release()
	s.send(0, s.next(schemas.Create, nil, mongodb.Spec{}), s.insert(1))
	s.closeFrame()
	require.Eventually(t, func() bool { return lookUp.Hits() > 0 }, 2*time.Minute, 10*time.Millisecond)
	s.ended = s.rival(t.Context(), 3, testURI)
	s.requireReached(1)

	release()
	s.outlast(stale)
	s.requireReached(1)
}

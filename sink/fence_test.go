package sink

import (
	"bytes"
	"context"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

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

// behindProxy hands the stream to a sink whose requests can be held up.
func (s *script) behindProxy() (link *proxy.Proxy, ended chan error) {
	link = &proxy.Proxy{}
	s.t.Cleanup(link.Close)
	direct, err := url.Parse(testURI)
	require.NoError(s.t, err)
	front, err := link.Front(s.t.Context(), direct.Host)
	require.NoError(s.t, err)
	ended = s.rival(s.t.Context(), 2, "mongodb://"+front+"/?directConnection=true")
	s.outlast(s.ended)
	return link, ended
}

func TestASinkHeldUpInACappedInsertDoesNotRepeatIt(t *testing.T) {
	s := newScript(t)
	s.send(0, s.next(schemas.Drop, nil, mongodb.Spec{}), s.next(schemas.Create, nil, mongodb.Spec{Options: s.encode(bson.M{"capped": true, "size": 4096})}))
	s.closeFrame()
	s.requireReached()

	link, stale := s.behindProxy()
	insert := &proxy.Harm{Stray: func(request []byte) bool { return bytes.Contains(request, []byte("documents\x00")) }}
	release := link.Begin(insert)
	defer release()
	s.send(0, s.insert(1))
	s.closeFrame()
	require.Eventually(t, func() bool { return insert.Hits() > 0 }, 2*time.Minute, 10*time.Millisecond)
	s.ended = s.rival(t.Context(), 3, testURI)
	s.send(0, s.remove(1), s.insert(2))
	s.closeFrame()
	s.requireReached(2)

	release()
	s.outlast(stale)
	s.requireReached(2)
}

// holdUpCreate lets a successor make and fill a collection while a sink looks its
// name up. That sink goes on, and ends, in wake.
func (s *script) holdUpCreate() (wake func()) {
	t := s.t
	s.send(0, s.next(schemas.Drop, nil, mongodb.Spec{}))
	s.closeFrame()
	s.requireReached()

	link, stale := s.behindProxy()
	var intended atomic.Bool
	lookUp := &proxy.Harm{Stray: func(request []byte) bool {
		intended.CompareAndSwap(false, bytes.Contains(request, []byte("intent\x00")))
		return intended.Load() && bytes.Contains(request, []byte("listCollections\x00"))
	}}
	release := link.Begin(lookUp)
	t.Cleanup(release)
	s.send(0, s.next(schemas.Create, nil, mongodb.Spec{}), s.insert(1))
	s.closeFrame()
	require.Eventually(t, func() bool { return lookUp.Hits() > 0 }, 2*time.Minute, 10*time.Millisecond)
	s.ended = s.rival(t.Context(), 3, testURI)
	s.requireReached(1)
	return func() {
		release()
		s.outlast(stale)
	}
}

func TestASinkHeldUpInACreateSparesItsSuccessorsCollection(t *testing.T) {
	s := newScript(t)
	wake := s.holdUpCreate()
	wake()
	s.requireReached(1)
}

func TestASinkHeldUpInACreateLeavesADroppedCollectionGone(t *testing.T) {
	s := newScript(t)
	wake := s.holdUpCreate()
	s.send(0, s.next(schemas.Drop, nil, mongodb.Spec{}))
	s.closeFrame()
	s.requireReached()
	wake()
	names, err := testClient.Database(s.name).ListCollectionNames(t.Context(), bson.D{})
	require.NoError(t, err)
	require.Empty(t, names)
}

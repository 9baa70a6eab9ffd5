package servers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
)

// Ports come from below the range that kernels give to outgoing connections,
// so none is taken while its server is down for a restart.
const (
	firstPort = 20000
	portCount = 10000
)

// heldPorts keeps the lock files open, and so locked, until the process ends.
var heldPorts sync.Map

// FreeAddress reserves a loopback host:port. No other user of this package, in
// any process, is given it while this process lives.
func FreeAddress(ctx context.Context) (string, error) {
	dir := filepath.Join(os.TempDir(), "lifeboat-ports-"+strconv.Itoa(os.Getuid()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	var last error
	for range 1000 {
		port := strconv.Itoa(firstPort + rand.IntN(portCount))
		if last = reserve(ctx, dir, port); last == nil {
			return net.JoinHostPort(loopback, port), nil
		}
	}
	return "", fmt.Errorf("no free port on %s: %w", loopback, last)
}

const loopback = "127.0.0.1"

func reserve(ctx context.Context, dir, port string) error {
	lock, err := tryLock(filepath.Join(dir, port))
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(loopback, port))
	if err != nil {
		return errors.Join(err, lock.Close())
	}
	heldPorts.Store(port, lock)
	return listener.Close()
}

func freeAddresses(ctx context.Context, count int) ([]string, error) {
	addresses := make([]string, count)
	for i := range addresses {
		var err error
		if addresses[i], err = FreeAddress(ctx); err != nil {
			return nil, err
		}
	}
	return addresses, nil
}

// Front starts a proxy before a server, and gives the address by which clients
// and the other members are to know that server.
type Front func(ctx context.Context, address string) (string, error)

func (f Front) before(ctx context.Context, addresses []string) (fronts []string, err error) {
	if f == nil {
		return addresses, nil
	}
	fronts = make([]string, len(addresses))
	for i := 0; i < len(fronts) && err == nil; i++ {
		fronts[i], err = f(ctx, addresses[i])
	}
	return fronts, err
}

//go:build large

package fidelity

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

// requireFlatMemory runs a load at a fifth of its size, which fills every buffer, and then in full.
func requireFlatMemory(t *testing.T, size int, load func(r *rig, size int)) {
	var peaks []map[string]int
	for _, size := range []int{size / 5, size} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			r := newRig(t, stacktest.Options{OwnMongo: &servers.MongoOptions{
				CacheGB: 10, OplogMB: 4096, Args: []string{"--setParameter", "transactionLifetimeLimitSeconds=1200"},
			}})
			load(r, size)
			peaks = append(peaks, r.workerPeaks())
			r.RequireEqual()
		})
	}
	require.Len(t, peaks, 2)
	for worker, small := range peaks[0] {
		// The collector's timing alone moves a peak by this much.
		require.Less(t, peaks[1][worker], small*3/2+32, worker)
	}
}

// copyAll waits for as long as DR keeps moving.
func (r *rig) copyAll() {
	began := time.Now()
	r.Create()
	for last := r.checkpoint(); last.Run == 0 || last.Mark.Copy != nil; last = r.checkpoint() {
		r.await("the checkpoint moves", func() bool { return r.checkpoint().Place != last.Place })
		time.Sleep(time.Second)
	}
	r.t.Log("copied in", time.Since(began).Round(time.Second))
}

func TestLargeTransactionOfAMillionDocuments(t *testing.T) {
	requireFlatMemory(t, 1_000_000, func(r *rig, size int) {
		r.copyAll()
		r.changeInBulk("bulk", size)
	})
}

func TestLargeCopyOfFiveMillionDocuments(t *testing.T) {
	requireFlatMemory(t, 5_000_000, func(r *rig, size int) {
		r.fill("many", size, 100)
		r.copyAll()
	})
}

func TestLargeCopyOfFiveThousandCollections(t *testing.T) {
	requireFlatMemory(t, 5000, func(r *rig, size int) {
		for i := range size {
			r.fill(fmt.Sprint("c", i), 10, 100)
		}
		r.copyAll()
	})
}

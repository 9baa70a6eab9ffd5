package control

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

func TestAssignIsEvenAndMovesTheFewest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		workers := []string{"0", "1", "2", "3"}[:1+random.IntN(4)]
		var tasks []heartbeat.TaskID
		current, held := map[heartbeat.TaskID]string{}, make([]int, 6)
		for i := range random.IntN(20) {
			owner := random.IntN(len(held))
			tasks = append(tasks, heartbeat.TaskID{Connector: "c", Index: i})
			current[tasks[i]] = fmt.Sprint(owner)
			held[owner]++
		}
		// Each worker can keep its floor share, and some can keep one more.
		floor, odd, canStay := len(tasks)/len(workers), len(tasks)%len(workers), 0
		for _, n := range held[:len(workers)] {
			canStay += min(n, floor)
			if n > floor && odd > 0 {
				canStay, odd = canStay+1, odd-1
			}
		}

		owners := assign(tasks, workers, current)
		loads, stayed := make([]int, len(workers)), 0
		for _, task := range tasks {
			loads[slices.Index(workers, owners[task])]++
			if owners[task] == current[task] {
				stayed++
			}
		}
		require.LessOrEqual(t, slices.Max(loads)-slices.Min(loads), 1)
		require.Equal(t, canStay, stayed)
		require.Equal(t, owners, assign(tasks, workers, owners))
		require.Empty(t, assign(tasks, nil, current))
	}
}

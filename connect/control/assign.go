package control

import (
	"cmp"
	"slices"

	"github.com/lifeboat-dr/lifeboat/connect/heartbeat"
)

// assign spreads tasks over workers so that loads differ by at most one, and
// moves as few tasks from their current owner as that allows. With no workers
// the result is empty.
func assign(tasks []heartbeat.TaskID, workers []string, current map[heartbeat.TaskID]string) map[heartbeat.TaskID]string {
	owners := make(map[heartbeat.TaskID]string, len(tasks))
	if len(workers) == 0 {
		return owners
	}
	held := map[string]int{}
	for _, task := range tasks {
		held[current[task]]++
	}
	// The odd tasks go to the workers that hold the most, so they can stay put.
	workers = slices.SortedFunc(slices.Values(workers), func(a, b string) int {
		return cmp.Or(cmp.Compare(held[b], held[a]), cmp.Compare(a, b))
	})
	room := make(map[string]int, len(workers))
	for i := range tasks {
		room[workers[i%len(workers)]]++
	}
	var homeless []heartbeat.TaskID
	for _, task := range tasks {
		if owner := current[task]; room[owner] > 0 {
			owners[task] = owner
			room[owner]--
		} else {
			homeless = append(homeless, task)
		}
	}
	for _, task := range homeless {
		owner := slices.MaxFunc(workers, func(a, b string) int { return cmp.Compare(room[a], room[b]) })
		owners[task] = owner
		room[owner]--
	}
	return owners
}

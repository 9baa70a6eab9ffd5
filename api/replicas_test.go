package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/client"
)

func (s *site) leads() bool {
	status, reply, _ := s.send("GET /health", "")
	return status == http.StatusOK && !strings.Contains(reply, "forwards")
}

// leaderOf waits until exactly one replica leads.
func leaderOf(replicas ...*site) (leader, follower *site) {
	replicas[0].await("one leader", func() bool {
		leader, follower = replicas[0], replicas[1]
		if !leader.leads() {
			leader, follower = follower, leader
		}
		return leader.leads() && !follower.leads()
	})
	return leader, follower
}

func TestRollingRestartLosesNothing(t *testing.T) {
	a, b := newSite(t, "api"), newSite(t, "api")
	a.Client.URLs = []string{a.address, b.address}
	a.start("worker", "worker")
	b.create("")
	before := a.positions()
	both, err := client.New(a.Client)
	require.NoError(t, err)

	stop, acknowledged := make(chan struct{}), make(chan []string)
	go func() {
		var names []string
		for n := 0; ; n++ {
			body := map[string]any{"name": fmt.Sprint("n", n), "initial_state": "STOPPED", "config": map[string]string{"connector.class": "Counter"}}
			if both.Call(t.Context(), http.MethodPost, "/connectors", body, nil) == nil {
				names = append(names, fmt.Sprint("n", n))
			}
			select {
			case <-stop:
				acknowledged <- names
				return
			default:
			}
		}
	}()
	for i := range 2 {
		leader, follower := leaderOf(a, b)
		leader.api.Terminate(t.Context())
		follower.want(201, fmt.Sprintf("PUT /connectors/held%d/config", i), `{"connector.class":"Counter"}`)
		follower.want(200, fmt.Sprintf("POST /subjects/s%d/versions", i), `{"schema":"\"int\""}`)
		require.NoError(t, leader.api.Start(t.Context()))
		leader.awaitHealth(200)
	}
	close(stop)
	names := <-acknowledged
	require.NotEmpty(t, names)
	for _, s := range []*site{a, b} {
		require.Subset(t, get[[]string](s, "/connectors"), names)
		require.JSONEq(t, `["s0","s1"]`, s.want(200, "GET /subjects", ""))
		require.Equal(t, before, s.positions(), "the task ran throughout")
	}
}

func TestFollowerSucceedsALostLeader(t *testing.T) {
	leader, follower := leaderOf(newSite(t, "api"), newSite(t, "api"))
	status, _, header := follower.send("PUT /connectors/a%2Fb/config", `{"connector.class":"Counter"}`)
	require.Equal(t, 201, status)
	require.Equal(t, "http://"+follower.address+"/connectors/a%2Fb", header.Get("Location"))

	require.NoError(t, leader.api.Signal(syscall.SIGSTOP))
	follower.await("the follower to lead", follower.leads)
	follower.create("")
	require.NoError(t, leader.api.Signal(syscall.SIGCONT))
	leader.await("the woken leader to catch up", func() bool {
		status, _, _ := leader.send("GET /connectors/c", "")
		return status == 200
	})

	leader, follower = leaderOf(leader, follower)
	leader.api.Kill()
	require.JSONEq(t, `["a/b","c"]`, follower.want(200, "GET /connectors", ""))
}

func TestTwoAPIsUnderOneURL(t *testing.T) {
	first := newSite(t, "api")
	first.create("")
	second := newSite(t, "api", func(s *site) { s.AdvertisedURL = first.address })
	first.await("the first API to stop", func() bool { return !first.api.Running() })
	require.Contains(t, first.api.LogTail(5), "api.fenced")
	second.want(204, "DELETE /connectors/c", "")
}

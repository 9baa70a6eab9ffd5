// Package stack runs both sites from real processes of the lifeboat binary, and
// drives them over REST as a user would.
package stack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

// The names of lifeboat's processes, and of their pid files and logs.
const (
	ProdAPI = "prod-api"
	DRAPI   = "dr-api"
	Source  = "source"
	Mirror  = "mirror"
	Sink    = "sink"
)

// Options shapes a stack.
type Options struct {
	// Binary defaults to the one that `make build` gives.
	Binary string
	// APIArgs are added to the command line of both APIs.
	APIArgs []string
	// Args are added to the command line of the process of that name.
	Args map[string][]string
	// NoWorkers leaves it to the caller to start them.
	NoWorkers bool
	// Detached lets the processes outlive this one.
	Detached bool
}

// Site is one site's servers and its API.
type Site struct {
	Backend
	API *API
}

// Stack is an API at each site and a worker of each role.
type Stack struct {
	Prod, DR  Site
	Processes servers.Group
}

// Start starts lifeboat on the servers, with no connectors. Logs and pid files go to dir.
func Start(ctx context.Context, dir string, on *Servers, options Options) (*Stack, error) {
	if options.Binary == "" {
		root, err := servers.ModuleRoot()
		if err != nil {
			return nil, err
		}
		options.Binary = filepath.Join(root, "bin", "lifeboat")
	}
	process := func(name string, args ...string) *servers.Process {
		return &servers.Process{
			Name: name, Dir: dir, Detached: options.Detached, Command: slices.Concat([]string{options.Binary}, args, options.Args[name]),
		}
	}
	s := &Stack{Prod: Site{Backend: on.Prod}, DR: Site{Backend: on.DR}}
	var apis servers.Group
	for i, site := range []*Site{&s.Prod, &s.DR} {
		address, err := servers.FreeAddress(ctx)
		if err != nil {
			return nil, err
		}
		site.API = &API{URL: "http://" + address}
		api := process([]string{ProdAPI, DRAPI}[i], "api", "--bootstrap-servers", site.Kafka.Bootstrap, "--listen", address)
		api.Command = append(api.Command, options.APIArgs...)
		api.Ready = site.API.Health
		apis = append(apis, api)
	}
	workers := servers.Group{
		process(Source, "worker", "--role", "source", "--api", s.Prod.API.URL),
		process(Mirror, "worker", "--role", "mirror", "--api", s.DR.API.URL),
		process(Sink, "worker", "--role", "sink", "--api", s.DR.API.URL),
	}
	if options.NoWorkers {
		workers = nil
	}
	s.Processes = slices.Concat(apis, workers)
	for _, group := range []servers.Group{apis, workers} {
		if err := group.Start(ctx); err != nil {
			s.Stop()
			return nil, err
		}
	}
	return s, nil
}

// Stop kills lifeboat's processes and leaves the servers running.
func (s *Stack) Stop() { s.Processes.Kill() }

// Process returns one of the named processes, to kill, signal or start again.
func (s *Stack) Process(name string) *servers.Process {
	return s.Processes[slices.IndexFunc(s.Processes, func(p *servers.Process) bool { return p.Name == name })]
}

// Env gives the addresses of both sites as NAME=value, under the names that the runbooks use.
func (s *Stack) Env() []string {
	return append(s.Prod.env("PROD"), s.DR.env("DR")...)
}

func (s Site) env(prefix string) []string {
	return []string{
		prefix + "_MONGO=" + s.Mongo.URI,
		prefix + "_KAFKA=" + s.Kafka.Bootstrap,
		prefix + "_API=" + s.API.URL,
		prefix + "_REGISTRY=" + s.API.URL,
	}
}

// SetUp runs the runbook's script, and waits until the connectors that it creates are running.
func (s *Stack) SetUp(ctx context.Context) (Chain, error) {
	root, err := servers.ModuleRoot()
	if err != nil {
		return Chain{}, err
	}
	if _, err := servers.FindTool("install it to run the set-up script", "curl"); err != nil {
		return Chain{}, err
	}
	script := exec.CommandContext(ctx, filepath.Join(root, "docs", "runbooks", "set-up.sh"))
	script.Env = append(os.Environ(), s.Env()...)
	if output, err := script.CombinedOutput(); err != nil {
		return Chain{}, fmt.Errorf("set-up.sh: %w\n%s", err, output)
	}
	chain := s.Chain("")
	return chain, chain.AwaitRunning(ctx)
}

// AddReverseWorkers starts the workers that a stream from DR to PROD needs.
func (s *Stack) AddReverseWorkers(ctx context.Context) error {
	var workers servers.Group
	for role, site := range map[string]Site{Source: s.DR, Mirror: s.Prod, Sink: s.Prod} {
		like := s.Process(role)
		workers = append(workers, &servers.Process{
			Name: "reverse-" + role, Dir: like.Dir, Detached: like.Detached,
			Command: []string{like.Command[0], "worker", "--role", role, "--api", site.API.URL},
		})
	}
	s.Processes = append(s.Processes, workers...)
	if err := workers.Start(ctx); err != nil {
		return err
	}
	return Await(ctx, func() error {
		for _, site := range []Site{s.Prod, s.DR} {
			var joined []struct{}
			if err := site.API.Call(ctx, http.MethodGet, "/workers", nil, &joined); err != nil || len(joined) < len(workers) {
				return errors.Join(err, errors.New("a worker has not joined"))
			}
		}
		return nil
	})
}

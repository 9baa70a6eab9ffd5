package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

func runDir() (string, error) {
	root, err := servers.ModuleRoot()
	if err != nil {
		return "", err
	}
	// The folder's path marks its processes, so it must be the same by whatever link one came here.
	root, err = filepath.EvalSymlinks(root)
	return filepath.Join(root, ".run"), err
}

// up leaves an empty stack running, or on an error nothing.
func up(ctx context.Context) error {
	dir, err := runDir()
	if err != nil {
		return err
	}
	if len(runningIn(ctx, dir)) > 0 {
		return errors.New("a stack is already up: use it through .run/env, or end it with `make down`")
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	env, err := startDetached(ctx, dir)
	if err != nil {
		return errors.Join(err, down(context.WithoutCancel(ctx)))
	}
	fmt.Printf("\n%s\nPROD is replicating to DR. Load these with `. .run/env`; end it all with `make down`.\n", env)
	return nil
}

func startDetached(ctx context.Context, dir string) (env string, err error) {
	fmt.Println("Starting Kafka, MongoDB and lifeboat at both sites")
	on, err := stack.StartServers(ctx, dir, stack.ServerOptions{
		Kafka: servers.KafkaOptions{FullSpeed: true, Detached: true},
		Mongo: servers.MongoOptions{CacheGB: 4, OplogMB: 8192, Detached: true},
	})
	if err != nil {
		return "", err
	}
	sites, err := stack.Start(ctx, dir, on, stack.Options{Detached: true})
	if err != nil {
		return "", err
	}
	if _, err := sites.SetUp(ctx); err != nil {
		return "", err
	}
	// They have no task until a switchover or a failback.
	if err := sites.AddReverseWorkers(ctx); err != nil {
		return "", err
	}
	var text strings.Builder
	for _, assignment := range sites.Env() {
		name, value, _ := strings.Cut(assignment, "=")
		fmt.Fprintf(&text, "%s='%s'\n", name, value)
	}
	return text.String(), os.WriteFile(filepath.Join(dir, "env"), []byte(text.String()), 0o600)
}

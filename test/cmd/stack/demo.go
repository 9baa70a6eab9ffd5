package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/lifeboat-dr/lifeboat/test/compare"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

const (
	demoSeed   = 1
	demoOrders = 20_000
	demoRounds = 10
)

// demo starts a stack of its own, replicates a live workload, and leaves nothing behind.
func demo(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "lifeboat-demo-")
	if err != nil {
		return err
	}
	if err := demoIn(ctx, dir); err != nil {
		return errors.Join(fmt.Errorf("%w\nthe logs are in %s", err, dir), os.RemoveAll(filepath.Join(dir, "data")))
	}
	return os.RemoveAll(dir)
}

func demoIn(ctx context.Context, dir string) error {
	fmt.Println("1. Starting Kafka, MongoDB and lifeboat at both sites")
	on, err := stack.StartServers(ctx, dir, stack.ServerOptions{})
	if err != nil {
		return err
	}
	defer on.Stop()
	sites, err := stack.Start(ctx, dir, on, stack.Options{})
	if err != nil {
		return err
	}
	defer sites.Stop()

	fmt.Printf("2. Filling PROD with %d orders and a bank that holds %d in all\n", demoOrders, workload.BankTotal)
	s := show{Stack: sites, shop: workload.NewShop(sites.Prod.Client.Database("shop"), demoSeed)}
	if err := s.shop.Write(ctx, workload.Inserts, demoOrders); err != nil {
		return err
	}
	if s.bank, err = workload.OpenBank(ctx, sites.Prod.Client.Database("bank"), demoSeed); err != nil {
		return err
	}

	fmt.Println("3. Creating the connectors with docs/runbooks/set-up.sh")
	if s.chain, err = sites.SetUp(ctx); err != nil {
		return err
	}
	if err := s.equal(ctx, "   The first copy is done"); err != nil {
		return err
	}

	fmt.Println("4. Inserting, updating and deleting orders, and moving money in transactions")
	if err := s.follow(ctx); err != nil {
		return err
	}

	fmt.Println("5. Comparing every document, option and index")
	return s.equal(ctx, "   PROD and DR are equal, byte for byte")
}

type show struct {
	*stack.Stack
	chain stack.Chain
	shop  *workload.Shop
	bank  *workload.Bank
}

func (s show) equal(ctx context.Context, message string) error {
	summary, err := s.AwaitEqual(ctx, s.chain, compare.Options{TTL: compare.TTLParked})
	if err == nil {
		fmt.Printf("%s: %s\n", message, summary)
	}
	return err
}

// follow prints both sides about once a second, without waiting for DR.
func (s show) follow(ctx context.Context) error {
	const row = "   %11v %9v %14v %12v %13v\n"
	fmt.Printf(row, "PROD orders", "DR orders", "PROD transfers", "DR transfers", "DR bank total")
	for range demoRounds {
		if err := s.writeFor(ctx, time.Second); err != nil {
			return err
		}
		orders, ordersErr := workload.CountOrders(ctx, s.DR.Client.Database("shop"))
		dr, drErr := workload.AuditBank(ctx, s.DR.Client.Database("bank"))
		prod, prodErr := workload.AuditBank(ctx, s.Prod.Client.Database("bank"))
		if err := errors.Join(ordersErr, drErr, prodErr); err != nil {
			return err
		}
		fmt.Printf(row, s.shop.Orders(), orders, prod.Transfers, dr.Transfers, dr.Total)
		if dr.Total != workload.BankTotal {
			return errors.New("DR showed part of a transaction")
		}
	}
	return nil
}

func (s show) writeFor(ctx context.Context, duration time.Duration) error {
	pace := time.NewTicker(25 * time.Millisecond)
	defer pace.Stop()
	for end := time.Now().Add(duration); time.Now().Before(end); <-pace.C {
		if err := errors.Join(s.shop.Write(ctx, workload.EveryKind, 50), s.bank.Transfer(ctx)); err != nil {
			return err
		}
	}
	return nil
}

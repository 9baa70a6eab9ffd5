package workload

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const (
	accountsPerKind = 50
	openingBalance  = 1000
	// BankTotal is the sum of all balances in every state that a Bank ever has.
	BankTotal = 2 * accountsPerKind * openingBalance
)

// Money moves between two collections, so that grouping writes by collection cannot hide half a transfer.
var accountKinds = [2]string{"checking", "savings"}

// Bank moves money between accounts in multi-document transactions.
type Bank struct {
	database  *mongo.Database
	dice      dice
	transfers int64
}

// OpenBank creates the accounts, and a ledger with a unique index and a TTL index.
func OpenBank(ctx context.Context, database *mongo.Database, seed uint64) (*Bank, error) {
	accounts := make([]bson.D, accountsPerKind)
	for i := range accounts {
		accounts[i] = bson.D{{Key: "_id", Value: i}, {Key: "balance", Value: int64(openingBalance)}}
	}
	for _, kind := range accountKinds {
		if _, err := database.Collection(kind).InsertMany(ctx, accounts); err != nil {
			return nil, err
		}
	}
	const fiftyYears = 50 * 365 * 24 * 3600
	_, err := database.Collection("ledger").Indexes().CreateMany(ctx, []mongo.IndexModel{
		{Keys: bson.D{{Key: "number", Value: -1}, {Key: "amount", Value: 1}}, Options: options.Index().SetUnique(true)},
		{Keys: bson.D{{Key: "at", Value: 1}}, Options: options.Index().SetExpireAfterSeconds(fiftyYears)},
	})
	return &Bank{database: database, dice: newDice(seed)}, err
}

// Transfer debits one account, writes the ledger and credits another, in one transaction.
func (b *Bank) Transfer(ctx context.Context) error {
	b.transfers++
	amount, kind := 1+b.dice.Int64N(100), b.dice.IntN(2)
	from, to := b.dice.IntN(accountsPerKind), b.dice.IntN(accountsPerKind)
	line := bson.D{
		{Key: "_id", Value: b.transfers}, {Key: "number", Value: b.transfers},
		{Key: "amount", Value: amount}, {Key: "at", Value: b.dice.moment()},
	}
	return b.database.Client().UseSession(ctx, func(ctx context.Context) error {
		_, err := mongo.SessionFromContext(ctx).WithTransaction(ctx, func(ctx context.Context) (any, error) {
			if err := b.add(ctx, kind, from, -amount); err != nil {
				return nil, err
			}
			if _, err := b.database.Collection("ledger").InsertOne(ctx, line); err != nil {
				return nil, err
			}
			return nil, b.add(ctx, 1-kind, to, amount)
		})
		return err
	})
}

func (b *Bank) add(ctx context.Context, kind, account int, amount int64) error {
	_, err := b.database.Collection(accountKinds[kind]).UpdateByID(ctx, account, bson.M{"$inc": bson.M{"balance": amount}})
	return err
}

// Audit is what a reader sees of a bank at one moment.
type Audit struct{ Total, Transfers int64 }

// AuditBank sums all balances and counts the ledger in one snapshot, on either site.
func AuditBank(ctx context.Context, database *mongo.Database) (Audit, error) {
	var audit Audit
	err := database.Client().UseSessionWithOptions(ctx, options.Session().SetSnapshot(true), func(ctx context.Context) error {
		for _, kind := range accountKinds {
			cursor, err := database.Collection(kind).Find(ctx, bson.D{})
			if err != nil {
				return err
			}
			var accounts []struct{ Balance int64 }
			if err := cursor.All(ctx, &accounts); err != nil {
				return err
			}
			for _, account := range accounts {
				audit.Total += account.Balance
			}
		}
		var err error
		audit.Transfers, err = database.Collection("ledger").CountDocuments(ctx, bson.D{})
		return err
	})
	return audit, err
}

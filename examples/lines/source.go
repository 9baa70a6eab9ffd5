package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/records"
)

var (
	topicKey   = config.String("topic").Required().Doc("The topic to write to.")
	lineSchema = &data.Schema{Type: data.TypeString}
	lineSource = records.Source{Name: "example.LineSourceConnector", Keys: []config.Definition{fileKey, topicKey}, Open: openFollower}
)

type partition struct {
	File string `json:"file"`
}

type offset struct {
	Position int64 `json:"position"`
}

type follower struct {
	file      *os.File
	topic     string
	partition partition
	at        offset
	buffer    [256 << 10]byte
}

func openFollower(_ context.Context, task *connect.Task, offsets records.Offsets) (_ records.SourceTask, err error) {
	f := &follower{topic: topicKey.Get(task.Config), partition: partition{fileKey.Get(task.Config)}}
	if _, err := offsets.Offset(f.partition, &f.at); err != nil {
		return nil, err
	}
	f.file, err = os.Open(f.partition.File)
	return f, err
}

func (f *follower) Poll(ctx context.Context) (batch records.Batch, err error) {
	n, err := f.file.ReadAt(f.buffer[:], f.at.Position)
	if err != nil && !errors.Is(err, io.EOF) {
		return batch, err
	}
	whole := string(f.buffer[:bytes.LastIndexByte(f.buffer[:n], '\n')+1])
	if whole == "" && n == len(f.buffer) {
		return batch, &connect.Error{Code: "lines.too_long", Msg: "a line is longer than 256 KiB", Remedy: "move the offset past it"}
	}
	if whole == "" {
		select {
		case <-ctx.Done():
		case <-time.After(100 * time.Millisecond):
		}
		return batch, ctx.Err()
	}
	for line := range strings.Lines(whole) {
		value := data.Typed{Schema: lineSchema, Value: strings.TrimRight(line, "\r\n")}
		batch.Records = append(batch.Records, data.Record{Topic: f.topic, Value: value})
	}
	f.at.Position += int64(len(whole))
	batch.Offsets = []connect.Offset{{Partition: f.partition, Value: f.at}}
	return batch, nil
}

func (f *follower) Close() { f.file.Close() }

package main

import (
	"context"
	"errors"
	"os"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/records"
)

var lineSink = records.Sink{Name: "example.LineSinkConnector", Keys: []config.Definition{fileKey}, Open: openAppender}

type appender struct {
	file   *os.File
	reject records.Reject
}

func openAppender(_ context.Context, task *connect.Task, reject records.Reject) (records.SinkTask, error) {
	file, err := os.OpenFile(fileKey.Get(task.Config), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	return appender{file, reject}, err
}

func (a appender) Put(_ context.Context, batch []data.Record) error {
	var lines []byte
	for _, record := range batch {
		if text, ok := data.Scalar(record.Value.Value); ok {
			lines = append(lines, text+"\n"...)
		} else if err := a.reject(record, errors.New("the value is not text or a number")); err != nil {
			return err
		}
	}
	if _, err := a.file.Write(lines); err != nil {
		return err
	}
	return a.file.Sync()
}

func (a appender) Close() { a.file.Close() }

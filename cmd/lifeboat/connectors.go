package main

import (
	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/mirror"
	"github.com/lifeboat-dr/lifeboat/mirror/mm2"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/sink/mongosink"
	"github.com/lifeboat-dr/lifeboat/source"
	"github.com/lifeboat-dr/lifeboat/source/mongosource"
)

// connectors are the classes that this binary offers.
var connectors = connect.Catalog{
	source.Connector{}, mirror.Connector{}, sink.Connector{},
	mongosource.Connector,
	mm2.Source{}, mm2.Checkpoint{}, mm2.Heartbeat{},
	mongosink.Connector,
}

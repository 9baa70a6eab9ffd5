package main

import (
	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/mirror"
)

// connectors are the classes that this binary offers.
var connectors = connect.Catalog{mirror.Connector{}}

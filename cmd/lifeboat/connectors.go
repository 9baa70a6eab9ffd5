package main

import (
	"github.com/lifeboat-dr/lifeboat/connect"
)

// connectors are the classes that this binary offers.
var connectors = connect.Catalog{}

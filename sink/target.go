package sink

import (
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/config"
)

// Target is the key by which status judges the standby. The sink itself does not read it.
var Target = config.Millis("rpo.target.ms").Default(5 * time.Minute).Min(1).
	Doc("The RPO that status and the alerts hold this standby to.")

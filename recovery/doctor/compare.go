package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lifeboat-dr/lifeboat/connect"
)

// Compare joins the reports of both sites, and adds what takes both to check.
// If PROD's could not be had, cause says why.
func Compare(dr, prod Report, cause error) Report {
	e := &exam{report: Report{Version: dr.Version, Findings: slices.Concat(dr.Findings, prod.Findings)}}
	sites := subject{e, "The two sites"}
	switch {
	case cause != nil:
		sites.note(Problem, "reachability", "start PROD's API, and check --prod or --peer", "%v", cause)
	case prod.Version == "":
		sites.note(Warning, "comparison", "name PROD's API with --prod, or start the DR API with --peer", "PROD's privileges, versions and users were not checked")
	default:
		sites.note(unless(dr.Version == prod.Version, Warning), "versions", "finish the upgrade, DR first: docs/runbooks/upgrade.md",
			"lifeboat is %s at PROD and %s at DR", prod.Version, dr.Version)
	}
	all := slices.Concat(prod.Databases, dr.Databases)
	for _, standby := range all {
		at := slices.IndexFunc(all, func(d Database) bool { return d.Role == connect.RoleSource && d.Topic == standby.Topic })
		if standby.Role == connect.RoleSink && at >= 0 {
			subject{e, standby.name()}.compare(standby, all[at])
		}
	}
	for _, source := range prod.Databases {
		followed := slices.ContainsFunc(all, func(d Database) bool { return d.Role == connect.RoleSink && d.Topic == source.Topic })
		if source.Role == connect.RoleSource && !followed {
			subject{e, source.name()}.note(Warning, "standby", "create a sink for it, as docs/runbooks/set-up.md says",
				"no sink at these sites applies %s", source.Topic)
		}
	}
	return e.finish()
}

func (s subject) compare(dr, prod Database) {
	release := func(d Database) []int { return d.Version[:min(2, len(d.Version))] }
	s.note(unless(slices.Compare(release(dr), release(prod)) >= 0, Problem), "versions", "upgrade MongoDB at DR, which may refuse what a newer PROD does",
		"MongoDB is %s at PROD and %s at DR", dotted(prod.Version), dotted(dr.Version))
	if dr.Users == nil || prod.Users == nil {
		s.note(Warning, "users", "grant both connectors' users the action viewUser on every database, or compare db.runCommand({usersInfo: {forAllDBs: true}}) by hand",
			"they may not be listed")
		return
	}
	missing := slices.DeleteFunc(slices.Clone(prod.Users), func(user string) bool { return slices.Contains(dr.Users, user) })
	if len(missing) == 0 {
		s.note(OK, "users", "", "DR has all %d of PROD's", len(prod.Users))
		return
	}
	s.note(Problem, "users", "applications need theirs after a failover: set users.replicate=true on the source, or create them on DR with db.createUser",
		"DR lacks %d of PROD's: %s", len(missing), strings.Join(missing[:min(50, len(missing))], ", "))
}

func dotted(version []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(version), "[]"), " ", ".")
}

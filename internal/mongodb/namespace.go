package mongodb

import "strings"

// StateDatabase holds the sink's checkpoint and catalog. It is never replicated.
const StateDatabase = "__lifeboat"

const bucketsPrefix = "system.buckets."

// Namespace is "database.collection", or a database's name alone. A database's
// name has no dot, so the first one divides the two.
type Namespace string

// IsDatabaseName reports whether a user's database may have this name.
func IsDatabaseName(name string) bool {
	const longest = 63
	return name != "" && len(name) <= longest && !strings.ContainsAny(name, "/\\. \"$\x00") && Namespace(name).HoldsUserData()
}

// NamespaceOf joins a database's and a collection's name.
func NamespaceOf(database, collection string) Namespace {
	if collection == "" {
		return Namespace(database)
	}
	return Namespace(database + "." + collection)
}

// Database is the part before the first dot.
func (n Namespace) Database() string {
	database, _, _ := strings.Cut(string(n), ".")
	return database
}

// Collection is the part after the first dot.
func (n Namespace) Collection() string {
	_, collection, _ := strings.Cut(string(n), ".")
	return collection
}

// IsBuckets reports whether this is where a time-series collection keeps its data.
func (n Namespace) IsBuckets() bool { return strings.HasPrefix(n.Collection(), bucketsPrefix) }

// Buckets is where a time-series collection of this name would keep its data.
func (n Namespace) Buckets() Namespace {
	return NamespaceOf(n.Database(), bucketsPrefix+n.Collection())
}

// Visible is the name that users know: a time-series collection's for its
// buckets, and otherwise the name itself.
func (n Namespace) Visible() Namespace {
	return NamespaceOf(n.Database(), strings.TrimPrefix(n.Collection(), bucketsPrefix))
}

// IsViewList reports whether this is where a database keeps its views.
func (n Namespace) IsViewList() bool { return n.Collection() == "system.views" }

// IsScripts reports whether this is where a database keeps stored JavaScript.
func (n Namespace) IsScripts() bool { return n.Collection() == "system.js" }

// HoldsUserData is false for what the server or lifeboat keeps for itself.
func (n Namespace) HoldsUserData() bool {
	switch n.Database() {
	case "admin", "config", "local", StateDatabase:
		return false
	}
	return !strings.HasPrefix(n.Collection(), "system.") || n.IsBuckets() || n.IsScripts()
}

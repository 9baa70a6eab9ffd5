// Package recovery proves that a standby equals production, repairs it, and
// moves production between the two sites.
package recovery

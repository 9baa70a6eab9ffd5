// Package compat holds lifeboat to what Apache Kafka Connect answers, and to
// the Python clients of Connect and of the schema registry.
package compat

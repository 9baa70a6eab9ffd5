// Package servers runs real Apache Kafka and MongoDB on loopback and free
// ports, for the demo, the tests and the benchmark. It installs what is
// missing into .cache at the root of the module, and imports nothing of the
// product.
package servers

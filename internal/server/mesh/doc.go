// Package mesh groups the protocols for workloads without a Nacos SDK. Its tests
// drive them through a whole node.
package mesh

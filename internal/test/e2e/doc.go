// Package e2e tests the library against real daemons, with real packets as the
// oracle. It has only tests.
package e2e

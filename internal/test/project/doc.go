// Package project tests the repository as its users get it. It has only tests.
package project

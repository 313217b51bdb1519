//go:build !onceward_shared

package onceward

// #cgo pkg-config: onceward-static
import "C"

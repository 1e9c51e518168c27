// Package fileio reads and writes recordings.
package fileio

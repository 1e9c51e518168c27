// Package recording defines samples and run headers. Package fileio reads and writes them.
package recording

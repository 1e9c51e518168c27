// Package printer holds what all methods for 3D printers share.
package printer

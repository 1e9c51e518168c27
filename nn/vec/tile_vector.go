//go:build !purego && (amd64 || arm64)

package vec

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

func addTile(c []float32, cRow int, a []float32, aRow, aStep int, b []float32, bStep, depth int) {
	if runtime.GOARCH == "arm64" || cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		addTileVector(&c[0], cRow, &a[0], aRow, aStep, &b[0], bStep, depth)
	} else {
		addTileGo(c, cRow, a, aRow, aStep, b, bStep, depth)
	}
}

// addTileVector is addTileGo in assembly. The depth must be at least 1.
//
//go:noescape
func addTileVector(c *float32, cRow int, a *float32, aRow, aStep int, b *float32, bStep, depth int)

package syncutil

import (
	"runtime"
	"testing"
)

func TestValueIsSharedOnlyWhileInUse(t *testing.T) {
	var m WeakMap[string, [1024]byte]
	builds := 0
	get := func(key string) *[1024]byte {
		value, _ := m.Get(key, func() (*[1024]byte, error) { builds++; return new([1024]byte), nil })
		return value
	}
	first := get("a")
	if runtime.GC(); get("a") != first || get("b") == first || builds != 2 {
		t.Fatalf("%d builds", builds)
	}
	runtime.GC()
	if get("a"); builds != 3 {
		t.Error("a value that nothing used was kept")
	}
}

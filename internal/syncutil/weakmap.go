package syncutil

import (
	"runtime"
	"sync"
	"weak"
)

// WeakMap holds each value only for as long as something else does. The zero value is ready to use.
type WeakMap[K comparable, V any] struct{ values sync.Map }

// Get returns the value that is in use under a key, or else a new one from build.
func (m *WeakMap[K, V]) Get(key K, build func() (*V, error)) (*V, error) {
	if pointer, ok := m.values.Load(key); ok {
		if value := pointer.(weak.Pointer[V]).Value(); value != nil {
			return value, nil
		}
	}
	value, err := build()
	if err != nil {
		return nil, err
	}
	pointer := weak.Make(value)
	m.values.Store(key, pointer)
	runtime.AddCleanup(value, func(key K) { m.values.CompareAndDelete(key, pointer) }, key)
	return value, nil
}

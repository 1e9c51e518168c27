package vec

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// randomIntegerMatrix keeps every sum exact, so that results can be compared with ==.
func randomIntegerMatrix(random *rand.Rand, rows, cols int) *Matrix {
	m := NewMatrix(rows, cols)
	for i := range rows {
		for j := range cols {
			m.Row(i)[j] = float32(random.IntN(19) - 9)
		}
	}
	return m
}

func TestProductsMatchTheirDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		rows, depth, cols := random.IntN(40), random.IntN(40), random.IntN(40)
		a, b := randomIntegerMatrix(random, rows, depth), randomIntegerMatrix(random, depth, cols)
		product, gram := randomIntegerMatrix(random, rows, cols), NewMatrix(cols, cols)
		product.Mul(a, b)
		gram.AddGram(b)
		gram.AddGram(b)
		for j := range cols {
			for i := range max(rows, j+1) {
				var expectedProduct, expectedGram float32
				for k := range depth {
					if i < rows {
						expectedProduct += a.Row(i)[k] * b.Row(k)[j]
					}
					if i <= j {
						expectedGram += 2 * b.Row(k)[i] * b.Row(k)[j]
					}
				}
				if i < rows && product.Row(i)[j] != expectedProduct || i <= j && gram.Row(i)[j] != expectedGram {
					t.Fatalf("%d×%d×%d is wrong at %d,%d", rows, depth, cols, i, j)
				}
			}
		}
	}
}

func TestPortableKernelAgrees(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	a, b := randomIntegerMatrix(random, tileRows, 30), randomIntegerMatrix(random, 30, tileCols)
	fast, portable := NewMatrix(tileRows, tileCols), NewMatrix(tileRows, tileCols)
	fast.Mul(a, b)
	addTileGo(portable.data, portable.stride, a.data, a.stride, 1, b.data, b.stride, a.cols)
	if !slices.Equal(fast.data, portable.data) {
		t.Error("the kernels disagree")
	}
}

func ExampleMatrix_Mul() {
	a, b, product := NewMatrix(1, 2), NewMatrix(2, 1), NewMatrix(1, 1)
	copy(a.Row(0), []float32{1, 2})
	b.Row(0)[0], b.Row(1)[0] = 3, 4
	product.Mul(a, b)
	fmt.Println(product.Row(0))
	// Output: [11]
}

// Spends a moment in main.main > main.outer > main.inner.
package main

var sink int

//go:noinline
func inner(rounds int) {
	for i := 0; i < rounds; i++ {
		sink += i
	}
}

//go:noinline
func outer() {
	inner(1000000)
	sink++
}

func main() {
	for i := 0; i < 100; i++ {
		outer()
	}
}

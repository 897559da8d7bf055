// Go with inlined calls. With a file that imports "C" beside it, it is linked externally.
package main

import (
	"fmt"
	"os"
	"sort"
	"strings"
)

func square(x int) int { return x * x }

func sumOfSquares(a, b int) int { return square(a) + square(b) }

//go:noinline
func work(count int) int {
	items := make([]int, count)
	for i := range items {
		items[i] = sumOfSquares(i, count) % 97
	}
	sort.Ints(items)
	return items[count/2]
}

func main() {
	fmt.Println(strings.Repeat("-", 3), work(len(os.Args)*100))
}

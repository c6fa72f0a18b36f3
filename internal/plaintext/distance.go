package plaintext

// Distance counts the characters that must be added, removed or replaced to turn a into b.
func Distance(a, b string) int {
	target := []rune(b)
	row := make([]int, len(target)+1) // from what was read of a, to each prefix of b
	for i := range row {
		row[i] = i
	}
	for _, have := range a {
		diagonal := row[0]
		row[0]++
		for i, want := range target {
			replaced := diagonal
			if have != want {
				replaced++
			}
			diagonal = row[i+1]
			row[i+1] = min(replaced, row[i]+1, row[i+1]+1)
		}
	}
	return row[len(target)]
}

package e2e

const fakeKubectlVariable = "X"

func fakeKubectl([]string) int { return 0 }

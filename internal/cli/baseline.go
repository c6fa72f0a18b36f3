package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ovnverify/ovnverify"
)

func (f *nodeFlags) addBaseline(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.baseline, "baseline", "", "fail only on errors that this earlier JSON `report` does not have")
}

func (f *nodeFlags) readBaseline() error {
	if f.baseline == "" {
		return nil
	}
	file, err := os.Open(f.baseline)
	if err != nil {
		return fmt.Errorf("--baseline: %w", err)
	}
	defer file.Close()
	f.Baseline, err = ovnverify.ReadBaseline(file)
	if err != nil {
		return fmt.Errorf("%s: %w", f.baseline, err)
	}
	return nil
}

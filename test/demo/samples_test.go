package main

import (
	"os/exec"
	"testing"

	"checkrein.dev/checkrein/test/testenv"
)

func TestTheSamplesPassTheirSuites(t *testing.T) {
	for _, sample := range samples {
		test := exec.CommandContext(t.Context(), testenv.Binary(t, "checkrein"), "test", testenv.Path(t, "config", "samples", sample))
		if output, err := test.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", sample, err, output)
		}
	}
}

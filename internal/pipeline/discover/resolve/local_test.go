package resolve_test

import (
	"io/fs"
	"syscall"
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestFaultOfThisMachineIsNeverAFinding(t *testing.T) {
	t.Parallel()
	const url = "https://example.com/crds.tar.gz"
	for _, call := range []pipelinetest.Call{
		{Op: pipelinetest.File, Name: url}, {Op: pipelinetest.Manifest, Name: "ghcr.io/app/found"}, {Op: pipelinetest.Blob, Name: "quay.io/app/bundle"},
	} {
		e := pipelinetest.New(t, sandbox.Operator{Package: "other", Version: "1.0.0"},
			sandbox.Operator{Package: "app", Version: "1.0.0", Env: map[string]string{"CRDS_URL": url, "FOUND_IMAGE": "ghcr.io/app/found:1"}})
		e.Config.OnMissing = config.Skip
		e.Upstream.Fail(call.Op, call.Name, &fs.PathError{Op: "write", Path: "blob", Err: syscall.ENOSPC})
		_, err := e.DiscoverStage().Run(t.Context())
		expect.ErrorIs(t, err, syscall.ENOSPC)
	}
}

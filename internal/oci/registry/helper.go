package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/docker/docker-credential-helpers/client"
	helpers "github.com/docker/docker-credential-helpers/credentials"
)

// askHelper runs docker-credential-<name>. No credentials for the server is no error.
func askHelper(ctx context.Context, name, server string) (credentials, error) {
	found, err := client.Get(func(args ...string) client.Program {
		return helperProgram{exec.CommandContext(ctx, "docker-credential-"+name, args...)}
	}, server)
	switch {
	case helpers.IsErrCredentialsNotFound(err):
		return credentials{}, nil
	case err != nil:
		return credentials{}, err
	case found.Username == "<token>":
		return credentials{identityToken: found.Secret}, nil
	}
	return credentials{user: found.Username, password: found.Secret}, nil
}

// helperProgram keeps the helper's stderr off ours, where it would break a JSON log, and shows it only in an error.
type helperProgram struct{ command *exec.Cmd }

func (p helperProgram) Input(in io.Reader) { p.command.Stdin = in }

func (p helperProgram) Output() ([]byte, error) {
	out, err := p.command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = fmt.Errorf("%w: %.300s", err, bytes.TrimSpace(exit.Stderr))
	}
	return out, err
}

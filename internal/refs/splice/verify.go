package splice

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

var errUnintended = errors.New("the changed text differs in more than the intended values")

// verify compares the tree as it was meant to become with what the new text parses to.
func (p *planner) verify(ctx context.Context, text []byte) error {
	if p.isJSON {
		if after := newJSONReader(text, p.bomSize); after == nil || !after.holds(p, p.Docs[0]) {
			return errUnintended
		}
		return ctx.Err()
	}
	after, err := decode(ctx, text) // what was within the limits may grow past them
	if err != nil {
		return fmt.Errorf("the changed text does not parse: %w", err)
	}
	if !slices.EqualFunc(p.Docs, after.Docs, p.sameTree) {
		return errUnintended
	}
	return nil
}

func (p *planner) sameTree(want, got *yaml.Node) bool {
	return p.sameNode(want, got) && slices.EqualFunc(want.Content, got.Content, p.sameTree)
}

func (p *planner) sameNode(want, got *yaml.Node) bool {
	value, edited := p.values[want]
	if !edited {
		value = want.Value
	}
	return want.Kind == got.Kind && value == got.Value && want.Anchor == got.Anchor && (want.Kind != yaml.ScalarNode || want.Tag == got.Tag)
}

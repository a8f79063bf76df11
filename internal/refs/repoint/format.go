package repoint

import (
	"errors"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/scan"
)

// carriesDigest says whether a match will name its image by digest, whichever image has the tag.
func carriesDigest(match scan.Match, pin config.Pin) bool {
	return match.Image.Digest != "" ||
		match.Form == scan.Full && (pin == config.PinAll || pin != config.PinNone && match.Kind == model.Declared)
}

// format is the text that makes a match name r in the mirror, or the reason why none does.
func format(match scan.Match, r *model.Reference, mirror ref.Prefix, pin config.Pin) (string, error) {
	if match.Form == scan.Full {
		return formatFull(match, r, mirror, pin).String(), nil
	}
	switch was := match.Image; {
	case was.Digest != "" && was.Digest != r.Digest:
		return "", errors.New("the mirror's copy has a different digest from the one in the digest field")
	case was.Digest == "" && was.ImpliedTag() != r.Tag:
		return "", errors.New("the substitute has another tag, and this field cannot hold a tag")
	case was.Digest == "" && r.TagTaken:
		return "", errors.New("the mirror's tag " + r.Tag + " names another image, and this field cannot hold a digest")
	}
	name := r.Repository(mirror).Name()
	if match.Form == scan.Name {
		return name, nil
	}
	prefix, fits := strings.CutSuffix(name, "/"+match.Rest)
	if !fits {
		return "", errors.New("the mirror's name, " + name + ", does not end in " + match.Rest + ", which the operator adds to this field")
	}
	if strings.HasSuffix(match.Text, "/") {
		prefix += "/"
	}
	return prefix, nil
}

func formatFull(match scan.Match, r *model.Reference, mirror ref.Prefix, pin config.Pin) ref.Image {
	image := r.Pinned(mirror)
	if !carriesDigest(match, pin) && !r.TagTaken && r.Tag != "" {
		image.Digest = ""
	}
	if match.Image.Tag == "" && match.Image.Digest != "" && match.Kind != model.Declared {
		image.Tag = ""
	}
	return image
}

package repoint

import (
	"errors"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/scan"
)

// carriesDigest says whether a site will name its image by digest, whoever owns the tag.
func carriesDigest(site scan.Site, pin config.Pin) bool {
	return site.Image.Digest != "" ||
		site.Form == scan.Whole && (pin == config.PinAll || pin != config.PinNone && site.Kind == model.Declared)
}

// spell is the text that makes a site name r in the mirror, or the reason why none does.
func spell(site scan.Site, r *model.Reference, mirror ref.Prefix, pin config.Pin) (string, error) {
	if site.Form == scan.Whole {
		return spellWhole(site, r, mirror, pin).String(), nil
	}
	switch was := site.Image; {
	case was.Digest != "" && was.Digest != r.Digest:
		return "", errors.New("the mirror's copy has another digest than the one beside this field")
	case was.Digest == "" && was.ImpliedTag() != r.Tag:
		return "", errors.New("the substitute has another tag, and this field holds none")
	case was.Digest == "" && r.TagTaken:
		return "", errors.New("the mirror's tag " + r.Tag + " names another image, and this field cannot hold a digest")
	}
	name := mirror.Join(r.Path).Name()
	if site.Form == scan.Name {
		return name, nil
	}
	prefix, fits := strings.CutSuffix(name, "/"+site.Rest)
	if !fits {
		return "", errors.New("the mirror's name, " + name + ", does not end in " + site.Rest + ", which the operator adds to this field")
	}
	if strings.HasSuffix(site.Text, "/") {
		prefix += "/"
	}
	return prefix, nil
}

func spellWhole(site scan.Site, r *model.Reference, mirror ref.Prefix, pin config.Pin) ref.Image {
	image := r.Pinned(mirror)
	if !carriesDigest(site, pin) && !r.TagTaken && r.Tag != "" {
		image.Digest = ""
	}
	if site.Image.Tag == "" && site.Image.Digest != "" && site.Kind != model.Declared {
		image.Tag = ""
	}
	return image
}

package doctor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize bounds the input. A pod takes about 10 KB.
const MaxSize = 512 * humanize.MiByte

// Objects is the part of a cluster that the diagnosis needs.
type Objects struct {
	pods            []pod
	catalogs        []catalogSource
	clusterCatalogs []clusterCatalog
}

type metadata struct{ Name, Namespace string }

func (m metadata) String() string { return strings.TrimPrefix(m.Namespace+"/"+m.Name, "/") }

type pod struct {
	Metadata metadata
	Spec     struct {
		InitContainers, Containers, EphemeralContainers []container
		Volumes                                         []struct{ Image struct{ Reference string } }
	}
	Status struct{ InitContainerStatuses, ContainerStatuses, EphemeralContainerStatuses []containerStatus }
}

type container struct {
	Name, Image   string
	Command, Args []string
}

type containerStatus struct {
	Name    string
	ImageID string
	State   struct{ Waiting waiting }
}

type waiting struct{ Reason, Message string }

type catalogSource struct {
	Metadata metadata
	Spec     struct{ Image, Address string }
	Status   struct {
		ConnectionState struct{ LastObservedState string }
	}
}

type clusterCatalog struct {
	Metadata metadata
	Spec     struct {
		AvailabilityMode string
		Source           struct{ Image struct{ Ref string } }
	}
	Status struct {
		Conditions []struct{ Type, Status, Reason, Message string }
	}
}

// Read reads what kubectl get -o json prints, one list or object after another. It ignores other kinds.
func Read(r io.Reader) (*Objects, error) {
	limited := &io.LimitedReader{R: r, N: MaxSize + 1}
	decoder := json.NewDecoder(transform.NewReader(limited, unicode.BOMOverride(transform.Nop))) // PowerShell's > writes UTF-16
	objects := &Objects{}
	for isFirst := true; ; isFirst = false {
		var document json.RawMessage
		err := decoder.Decode(&document)
		switch {
		case limited.N == 0:
			return nil, fmt.Errorf("it is over the limit of %s", humanize.IBytes(MaxSize))
		case errors.Is(err, io.EOF) && isFirst:
			return nil, errors.New("it is empty")
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, fmt.Errorf("it cannot be read as JSON: %w", err)
		}
		if err := objects.addDocument(document); err != nil {
			return nil, fmt.Errorf("it is not a list of Kubernetes objects: %w", err)
		}
	}
}

func (o *Objects) addDocument(document json.RawMessage) error {
	var list struct {
		Kind  string
		Items []json.RawMessage
	}
	if err := json.Unmarshal(document, &list); err != nil {
		return err
	}
	itemKind, isList := strings.CutSuffix(list.Kind, "List") // the items of a PodList have no kind
	if !isList {
		list.Items = []json.RawMessage{document}
	}
	for _, item := range list.Items {
		var typed struct{ Kind string }
		err := json.Unmarshal(item, &typed)
		switch cmp.Or(typed.Kind, itemKind) {
		case "":
			err = cmp.Or(err, errors.New("an object has no kind"))
		case "Pod":
			o.pods, err = appendDecoded(o.pods, item)
		case "CatalogSource":
			o.catalogs, err = appendDecoded(o.catalogs, item)
		case "ClusterCatalog":
			o.clusterCatalogs, err = appendDecoded(o.clusterCatalogs, item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func appendDecoded[T any](list []T, item json.RawMessage) ([]T, error) {
	var decoded T
	err := json.Unmarshal(item, &decoded)
	return append(list, decoded), err
}

func (p pod) containers() []container {
	return slices.Concat(p.Spec.InitContainers, p.Spec.Containers, p.Spec.EphemeralContainers)
}

// Images lists the images that the pods name, and those that their nodes have resolved them to. It is nil if there is no pod.
func (o *Objects) Images() (images []string) {
	for _, p := range o.pods {
		for _, c := range p.containers() {
			images = append(append(images, c.Image), c.unpackImages()...)
		}
		for _, status := range p.statuses() {
			images = append(images, status.ImageID)
		}
		for _, volume := range p.Spec.Volumes {
			images = append(images, volume.Image.Reference)
		}
	}
	return slices.DeleteFunc(images, func(image string) bool { return image == "" })
}

func (p pod) statuses() []containerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses, p.Status.EphemeralContainerStatuses)
}

// pullErrors are the kubelet's reasons for waiting on an image.
var pullErrors = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed"}

// pullFailures is keyed by the container's name, since a status may spell the image differently.
func (p pod) pullFailures() map[string]waiting {
	failures := map[string]waiting{}
	for _, status := range p.statuses() {
		if slices.Contains(pullErrors, status.State.Waiting.Reason) {
			failures[status.Name] = status.State.Waiting
		}
	}
	return failures
}

// unpackImages lists what OLM's catalog-operator runs to unpack a bundle. No pod names them until an install starts.
func (c container) unpackImages() (images []string) {
	args := slices.Concat(c.Command, c.Args)
	for at, arg := range args {
		flag, value, isJoined := strings.Cut(arg, "=")
		if !isJoined && at+1 < len(args) {
			value = args[at+1]
		}
		if (flag == "--opmImage" || flag == "--util-image") && value != "" && !strings.Contains(value, "$(") {
			images = append(images, value)
		}
	}
	return images
}

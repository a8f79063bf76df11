package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"k8s.io/apimachinery/pkg/util/yaml"
)

// ObjectList is a Kubernetes List, which kubectl applies as it does a stream of YAML documents.
type ObjectList struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Items      []json.RawMessage `json:"items"`
}

// List turns this package's YAML documents into one JSON object.
func List(documents []byte) (ObjectList, error) {
	list := ObjectList{APIVersion: "v1", Kind: "List", Items: []json.RawMessage{}}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(documents)); ; {
		var item json.RawMessage
		switch err := decoder.Decode(&item); {
		case errors.Is(err, io.EOF):
			return list, nil
		case err != nil:
			return list, err
		case len(item) > 0: // a document may have only comments
			list.Items = append(list.Items, item)
		}
	}
}

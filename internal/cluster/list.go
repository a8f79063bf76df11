package cluster

import (
	"bytes"
	"encoding/json"

	"sigs.k8s.io/yaml"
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
	for document := range bytes.SplitSeq(documents, []byte("\n---\n")) {
		item, err := yaml.YAMLToJSON(document)
		if err != nil {
			return list, err
		}
		if string(item) != "null" {
			list.Items = append(list.Items, item)
		}
	}
	return list, nil
}

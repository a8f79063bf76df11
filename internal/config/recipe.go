package config

// Recipe is what one operator needs beyond its bundle.
type Recipe struct {
	Images   []string          `yaml:"images" doc:"Additional images to mirror for each bundle."`
	Files    []File            `yaml:"files" doc:"Files to mirror for each bundle."`
	Env      map[string]string `yaml:"env" doc:"Environment variables to set on the operator's container."`
	Args     []string          `yaml:"args" doc:"Flags to set on the operator's container."`
	Defaults []Default         `yaml:"defaults" doc:"Defaults to set in the bundle's CRD schemas."`
	Pin      Pin               `yaml:"pin" enum:"declared,all,none" doc:"Overrides images.pin for this package."`

	Container string `yaml:"container" doc:"The container that env and args are for. Omitted: the operator's own."`
	NoRecipe  bool   `yaml:"noRecipe" doc:"Disable the built-in recipe for this package."`
}

// File is a download to mirror.
type File struct {
	URL    string `yaml:"url" required:"true" doc:"Where to download it."`
	SHA256 string `yaml:"sha256" doc:"Its expected checksum."`
}

// Default is the default of one field of a CRD.
type Default struct {
	CRD   string `yaml:"crd" required:"true" doc:"The CRD's name."`
	Field string `yaml:"field" required:"true" doc:"The field's dotted path, such as spec.image."`
	Value string `yaml:"value" required:"true" doc:"Its default: text for a string field, else JSON in quotes."`
}

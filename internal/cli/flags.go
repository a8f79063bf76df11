package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
)

// flags holds the flags that several commands share.
type flags struct {
	config      string
	configGiven bool
	output      string
	results     []string
	log         logFlags
	timeout     time.Duration

	catalog    string
	from, to   string
	packages   []string
	key        string
	mountedKey string
	unsigned   bool
	publicKeys []string
	caDir      string

	workspace          string
	plannedConfig      bool
	refresh, resetLock bool
	resume             bool
	trustLocks         []string
	tag                string
	allowHeld          bool
	keepGoing          bool
	metricsFile        string
}

func (f *flags) addGlobal(root *cobra.Command) {
	set := root.PersistentFlags()
	set.StringVarP(&f.config, "config", "c", "recatalog.yaml", "the config `file`")
	set.StringVarP(&f.output, "output", "o", "text", "the `format` of results: text or json, or for diff markdown")
	set.StringVar(&f.catalog, "catalog", "", "the `name` of one of the config's catalogs, instead of all")
	set.StringVar(&f.from, "from", "", "the catalog `image`, directory or OCI layout, instead of source.catalog")
	set.StringVar(&f.to, "to", "", "the mirror's `repository`, instead of destination.repository")
	set.StringSliceVar(&f.packages, "package", nil, "a package's `name`, instead of the config's list (repeatable)")
	set.StringVar(&f.key, "key", "", "the cosign private key's `file` or KMS URI, instead of sign.key")
	set.StringVar(&f.mountedKey, "mounted-key", "", "a Task's --key: this `file`, unless the config names a KMS or disables signing")
	set.BoolVar(&f.unsigned, "unsigned", false, "sign nothing, as sign.disabled does")
	set.StringArrayVar(&f.publicKeys, "public-key", nil, "a public key's `file` to trust, in addition to sign.publicKeys (repeatable)")
	set.StringVar(&f.caDir, "ca-dir", "", "a `directory` of CA certificates to trust, in addition to network.caFiles")
	set.DurationVar(&f.timeout, "timeout", 0, "stop after this `duration`, such as 90m, and say what was in progress; 0 for no limit")
	f.log.add(set)
	f.log.addCompletions(root)
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml")
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
}

func (f *flags) addResults(command *cobra.Command, names []string) {
	if len(names) > 0 {
		command.Flags().StringArrayVar(&f.results, "result", nil, "write one value to a file, as `NAME=PATH`; NAME is one of: "+strings.Join(names, ", "))
	}
}

func (f *flags) addWorkspace(command *cobra.Command) {
	command.Flags().StringVarP(&f.workspace, "workspace", "w", ".recatalog", "the working `directory`")
	_ = command.MarkFlagDirname("workspace")
}

// addUnusedWorkspace lets a script pass run's flags to a command that needs no workspace.
func (f *flags) addUnusedWorkspace(command *cobra.Command) {
	f.addWorkspace(command)
	_ = command.Flags().MarkHidden("workspace")
}

func (f *flags) addLock(command *cobra.Command) {
	command.Flags().BoolVar(&f.refresh, "refresh", false, "resolve every reference again, rebuild every bundle, and repair the mirror")
	f.addTrustLock(command)
	command.Flags().BoolVar(&f.resetLock, "reset-lock", false, "ignore the published lock, and start as if nothing were published")
	command.Flags().BoolVar(&f.resume, "resume", false, "publish again after a rollback")
}

func (f *flags) addTrustLock(command *cobra.Command) {
	command.Flags().StringArrayVar(&f.trustLocks, "trust-lock", nil, "accept the lock with this `digest` though no trusted key has signed it (repeatable)")
}

// addTag is for the commands that read what is published.
func (f *flags) addTag(command *cobra.Command) {
	command.Flags().StringVar(&f.tag, "tag", "", "read the catalog's `tag`, such as a promoted one, instead of that in destination.catalog")
}

func (f *flags) addPlannedConfig(command *cobra.Command) {
	command.Flags().BoolVar(&f.plannedConfig, "planned-config", false, "use the config as discover read it, and only the network and the keys' paths from today's file")
}

func (f *flags) addKeepGoing(command *cobra.Command) {
	command.Flags().BoolVar(&f.keepGoing, "keep-going", false, "exit 0 if only some of several catalogs fail, so that the others go on; publish then fails for those")
}

func (f *flags) addMetricsFile(command *cobra.Command) {
	command.Flags().StringVar(&f.metricsFile, "metrics-file", "", "keep Prometheus metrics of the last run in this `file`")
}

func (f *flags) addAllowHeld(command *cobra.Command) {
	command.Flags().BoolVar(&f.allowHeld, "allow-held", false, "exit 0, not 3, when packages are held back or the catalog is rolled back")
}

func (f *flags) check(command *cobra.Command, results []string) error {
	f.configGiven = command.Flags().Changed("config")
	if command.Name() == "diff" {
		if !slices.Contains([]string{"text", "json", "markdown"}, f.output) {
			return fmt.Errorf("--output must be text, json or markdown, not %q", f.output)
		}
	} else if f.output != "text" && f.output != "json" {
		return fmt.Errorf("--output must be text or json, not %q", f.output)
	}
	if f.timeout < 0 {
		return fmt.Errorf("--timeout must be 0 or more, not %s", f.timeout)
	}
	for _, digest := range f.trustLocks {
		if digest != "" && !ref.IsDigest(digest) {
			return fmt.Errorf("--trust-lock must be a lock's digest, as sha256:HEX, not %q", digest)
		}
	}
	if f.tag != "" && !ref.IsCatalogTag(f.tag) {
		return fmt.Errorf("--tag must be a tag alone, such as prod, not %q", f.tag)
	}
	for _, result := range f.results {
		if name, path, _ := strings.Cut(result, "="); path == "" || !slices.Contains(results, name) {
			return fmt.Errorf("--result %q is not NAME=PATH with one of the names %s", result, strings.Join(results, ", "))
		}
	}
	return nil
}

// shardFlag reads I/N.
type shardFlag struct{ workspace.Shard }

const maxShards = 256 // as many as a Tekton matrix takes

func (s *shardFlag) Set(text string) error {
	index, count, _ := strings.Cut(text, "/")
	var indexErr, countErr error
	s.Index, indexErr = strconv.Atoi(index)
	s.Count, countErr = strconv.Atoi(count)
	if errors.Join(indexErr, countErr) != nil || s.Index < 1 || s.Index > s.Count || s.Count > maxShards {
		return fmt.Errorf("write I/N, with I from 1 to N and N at most %d", maxShards)
	}
	return nil
}

func (s *shardFlag) Type() string { return "I/N" }

package inspect

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
)

// commandNames lists the words of a command that may be programs, without their directories. A shell's argument has several.
func commandNames(command []string) (names []string) {
	for word := range strings.FieldsSeq(strings.NewReplacer(`"`, "", "'", "", ";", " ").Replace(strings.Join(command, " "))) {
		if word[0] != '-' && !strings.Contains(word, "=") && len(word) < 256 && len(names) < 32 {
			names = append(names, path.Base(word))
		}
	}
	return names
}

// lastCommand is what a script hands over to: its lines with exec, or else its last.
func lastCommand(script string) string {
	var execs, last string
	for line := range strings.Lines(strings.ReplaceAll(script, "\\\n", " ")) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || len(line) > 1024 {
			continue
		}
		last = line
		if strings.HasPrefix(line, "exec ") && len(execs) < 1024 {
			execs += line + " "
		}
	}
	if execs != "" {
		return execs
	}
	return strings.Clone(last)
}

// programNames lists the programs that were searched, with the scripts and links that lead to one.
func programNames(files []*file, env map[string]string) []string {
	known := map[string]bool{}
	for _, f := range files {
		if f.isProgram {
			known[path.Base(f.path)] = true
		} else if f.isJar {
			known["java"] = true
		}
	}
	for round := 0; round < 4 && len(known) > 0; round++ {
		for _, f := range files {
			command := os.Expand(f.starts, func(name string) string { return env[name][:min(len(env[name]), 256)] })
			if slices.ContainsFunc(commandNames([]string{command}), func(name string) bool { return known[name] }) {
				known[path.Base(f.path)] = true
			}
		}
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(known)), func(name string) bool { return len(name) >= 256 })
	return names[:min(len(names), 100)]
}

// IsKnown says whether what a container runs was searched. command and args are the container's.
func IsKnown(i *model.Inspection, command, args []string) bool {
	names := commandNames(slices.Concat(command, args))
	if len(command) == 0 && len(args) == 0 {
		names = i.Cmd
	}
	if len(command) == 0 {
		names = slices.Concat(i.Entrypoint, names)
	}
	return i.IsDeclarative || len(names) == 0 && len(i.Programs) > 0 ||
		slices.ContainsFunc(names, func(name string) bool { return slices.Contains(i.Programs, name) })
}

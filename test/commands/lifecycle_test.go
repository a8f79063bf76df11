package commands

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// team runs two catalogs in one repository, which share images.
type team struct {
	*world
	random   *rand.Rand
	sign     string
	catalogs []*teamCatalog
	releases map[string][]sandbox.Bundle
	log      []string
}

type teamCatalog struct {
	name     string
	packages []string
	blocked  []string
}

func pick[T any](random *rand.Rand, list ...T) T { return list[random.IntN(len(list))] }

func (m *team) release(pkg string) {
	n := len(m.releases[pkg])
	o := sandbox.Operator{Package: pkg, Version: fmt.Sprintf("1.%d.0", n), SkipRange: fmt.Sprintf("<1.%d.0", n), Related: []string{fmt.Sprint("ghcr.io/shared/operand:", m.random.IntN(3))}}
	if n > 0 {
		o.Replaces = fmt.Sprintf("1.%d.0", n-1)
	}
	m.releases[pkg] = append(m.releases[pkg], m.Upstream.PutOperator(o))
	m.offer(slices.Concat(m.releases["app"], m.releases["db"])...)
}

func (m *team) use(c *teamCatalog) {
	m.configure(fmt.Sprintf("%s\ndestination: {catalog: '%s'}\npackages: [{name: %s}]\nblock: {bundles: [%s]}",
		m.sign, c.name, strings.Join(c.packages, "}, {name: "), strings.Join(c.blocked, ", ")))
}

func (m *team) publish(flags ...string) result {
	if m.sign != unsigned {
		flags = append(flags, "--key", m.Key().Private)
	}
	return m.run(flags...)
}

// step returns a command, and what it may say if it refuses.
func (m *team) step(c *teamCatalog) (name string, do func() result, refusals []string) {
	refusals = []string{"has no publication", "which the config blocks"}
	command := func(args ...string) (string, func() result, []string) {
		return strings.Join(args, " "), func() result { return m.command(args...) }, refusals
	}
	switch m.random.IntN(10) {
	case 0, 1:
		return command("promote", pick(m.random, "staging", "prod"), "--publication", pick(m.random, "", fmt.Sprint(1+m.random.IntN(5))))
	case 2:
		return command("rollback")
	case 3, 4, 5:
		return command("prune", "--apply", "--keep", pick(m.random, "1", "1", "2"), "--stale-after", pick(m.random, "0", "1h"))
	case 6:
		bundles := m.releases[pick(m.random, c.packages...)]
		c.blocked = []string{pick(m.random, bundles[1:]...).Name}
	case 7:
		c.packages = pick(m.random, []string{"app"}, []string{"db"}, []string{"app", "db"})
	default:
		m.release(pick(m.random, c.packages...))
	}
	flag := pick(m.random, "--resume", "--resume=false", "--refresh")
	return fmt.Sprint("run ", flag, *c), func() result { return m.publish(flag, "--allow-held") }, nil
}

func (m *team) verifyEveryTag() {
	for _, c := range m.catalogs {
		m.use(c)
		path, own, _ := strings.Cut(c.name, ":")
		for _, tag := range []string{own, "staging", "prod"} {
			if tag == own || m.Mirror.Digest(path+":"+tag) != "" {
				m.command("verify", "--quick", "--tag", tag).ok()
			}
		}
	}
}

func TestEveryTagVerifiesAfterAnyCommandsAndKills(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &team{world: newWorld(t), random: rand.New(rand.NewPCG(seed, 17)), sign: unsigned, releases: map[string][]sandbox.Bundle{}}
			m.catalogs = []*teamCatalog{{name: "catalog:latest", packages: []string{"app", "db"}}, {name: []string{"other:v1", "catalog:v1"}[seed%2], packages: []string{"db"}}}
			if seed == 0 {
				m.sign = "sign: {key: '', publicKeys: [" + m.Key().Public + "]}"
			}
			defer func() {
				if t.Failed() {
					t.Log(strings.Join(m.log, "\n"))
				}
			}()
			for _, pkg := range []string{"app", "db", "app", "db"} {
				m.release(pkg)
			}
			for _, c := range m.catalogs {
				m.use(c)
				m.publish().ok()
			}
			for range 16 {
				c := pick(m.random, m.catalogs[0], m.catalogs[0], m.catalogs[1])
				name, do, refusals := m.step(c)
				m.use(c)
				writes := pick(m.random, 1<<20, 1<<20, m.random.IntN(12), m.random.IntN(60))
				m.log = append(m.log, fmt.Sprint(c.name, ": ", name, ", killed after ", writes))
				revive := m.killAfter(writes)
				r := do()
				if !revive() && !slices.ContainsFunc(refusals, func(text string) bool { return strings.Contains(r.stderr, text) }) {
					r.ok()
				}
				m.verifyEveryTag()
			}
			for _, c := range m.catalogs {
				m.use(c)
				m.publish("--resume").ok()
				m.prune("--apply", "--stale-after", "0")
				expect.EqualFor(t, "what a second prune finds", len(m.prune("--stale-after", "0").Manifests), 0)
			}
			m.verifyEveryTag()
		})
	}
}

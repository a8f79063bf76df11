package cluster

import (
	"fmt"
	"strings"
)

// The policy's CEL. It keeps to what Kubernetes 1.34 offers new expressions,
// which has no cel.bind and no flatten, so each step is a variable that
// holds a list with a record for each container.

// An operator may compare a pod that it has created with its own idea of it, and would replace a changed one
// endlessly. Kubernetes' own controllers compare no pod's image, and no operator an ephemeral container's.
const ownedPodExpression = `request.?subResource.orValue('') != 'ephemeralcontainers' && has(object.metadata.ownerReferences) &&
object.metadata.ownerReferences.exists(o, !(o.apiVersion in ['apps/v1', 'batch/v1']) && o.kind != 'ReplicationController')`

// A Deployment finds its ReplicaSet by comparing templates. If only the
// ReplicaSet's were changed, the controller would create new ones endlessly.
const ownedReplicaSetExpression = `request.kind.kind == 'ReplicaSet' && has(object.metadata.ownerReferences) &&
object.metadata.ownerReferences.exists(o, has(o.controller) && o.controller)`

const podPathExpression = `request.kind.kind == 'Pod' ? '/spec' :
request.kind.kind == 'CronJob' ? '/spec/jobTemplate/spec/template/spec' : '/spec/template/spec'`

// An image that an update does not touch stays: changing it would restart a
// container or start a rollout, and a Job or ephemeral container would be rejected.
const splitExpression = `variables.containers.filter(c, !variables.owned && c.image != c.old).map(c, {
  'at': c.at, 'old': c.old, 'named': c.image.split('@')[0],
  'host': c.image.find('^(localhost|[^/@]*[.:A-Z][^/@]*)/'),
  'tag': c.image.split('@')[0].find(':[^:/]*$'),
  'digest': c.image.find('@.*$')})`

const partsExpression = `variables.split.map(c, {
  'at': c.at, 'old': c.old, 'digest': c.digest,
  'tag': c.tag + c.digest == '' ? ':latest' : c.tag,
  'host': c.host in ['', 'index.docker.io/', 'registry-1.docker.io/', 'registry.hub.docker.com/'] ? 'docker.io/' : c.host.lowerAscii(),
  'path': c.named.substring(size(c.host), size(c.named) - size(c.tag))})`

const namesExpression = `variables.parts.map(c, {
  'at': c.at, 'old': c.old, 'tag': c.tag, 'digest': c.digest,
  'id': c.digest != '' ? c.digest : c.tag,
  'name': c.host + (c.host == 'docker.io/' && !c.path.contains('/') ? 'library/' : '') + c.path})`

// foundExpression takes the lookup in the tables. "?" is no table's value.
const foundExpression = `variables.names.map(c, {
  'at': c.at, 'old': c.old, 'name': c.name, 'tag': c.tag, 'digest': c.digest,
  'to': %s.orValue('?')
}).filter(c, c.to != '?')`

// placedExpression splits off a cache's name, whose port would pass for a tag.
const placedExpression = `variables.found.map(c, {
  'at': c.at, 'old': c.old, 'name': c.name, 'tag': c.tag, 'digest': c.digest,
  'under': c.to.contains('|') ? c.to.split('|')[0] : variables.mirror, 'to': c.to.find('[^|]*$')})`

// targetsExpression fills in what the table left out. Beside a digest, the pod's own tag is kept.
const targetsExpression = `variables.placed.map(c, {
  'at': c.at, 'old': c.old,
  'named': (c.to.matches('^[^:@]') ? c.under + c.to.find('^[^:@]*') :
      c.name.startsWith(variables.mirror) ? c.name : variables.mirror + c.name) +
    (c.digest != '' && c.tag != '' || !c.to.matches('^[^@]*:') ? c.tag : c.to.find(':[^@]*')),
  'digest': c.to.contains('@') ? c.to.find('@.*$') : c.digest})`

// A Job's template cannot change, so one that is applied again keeps the digest it was given.
const patchExpression = `variables.targets.map(c, JSONPatch{
  op: 'replace', path: variables.podPath + c.at,
  value: request.kind.kind == 'Job' && c.old.startsWith(c.named + '@') ? c.old : c.named + c.digest})`

func variables(mirror, owned string, tables []string) []variable {
	var old, current []string
	for _, list := range []string{"containers", "initContainers", "ephemeralContainers"} {
		old = append(old, fmt.Sprintf("(has(variables.oldPod.%[1]s) ? variables.oldPod.%[1]s : [])", list))
		current = append(current, fmt.Sprintf(`(has(variables.pod.%[1]s) ? variables.pod.%[1]s : []).transformList(i, c, has(c.image) && has(c.name), {
  'at': '/%[1]s/' + string(i) + '/image', 'image': string(c.image), 'old': variables.oldImages[?string(c.name)].orValue('')})`, list))
	}
	vars := []variable{
		{"mirror", "'" + mirror + "/'"},
		{"owned", owned},
		{"podPath", podPathExpression},
		{"pod", podOf("object")},
		{"oldPod", podOf("oldObject")},
		{"oldImages", "(oldObject == null ? [] :\n" + strings.Join(old, " +\n") + "\n).transformMapEntry(i, c, has(c.image), {string(c.name): string(c.image)})"},
		{"containers", strings.Join(current, " +\n")},
		{"split", splitExpression},
		{"parts", partsExpression},
		{"names", namesExpression},
	}
	lookup := ""
	for n, table := range tables {
		vars = append(vars, variable{fmt.Sprintf("table%d", n), table})
		if entry := fmt.Sprintf("variables.table%d[?c.name][?c.id]", n); n == 0 {
			lookup = entry
		} else {
			lookup += ".or(" + entry + ")"
		}
	}
	return append(vars, variable{"found", fmt.Sprintf(foundExpression, lookup)}, variable{"placed", placedExpression}, variable{"targets", targetsExpression})
}

func podOf(object string) string {
	return fmt.Sprintf(`request.kind.kind == 'Pod' ? %[1]s.spec :
request.kind.kind == 'CronJob' ? %[1]s.spec.jobTemplate.spec.template.spec : %[1]s.spec.template.spec`, object)
}

package registry

import (
	"net/http"
	"slices"
	"sync"

	"github.com/recatalog/recatalog/internal/transport"
)

// headState is what we know of a host's answers to HEAD. Nexus and some gateways refuse it where GET works.
type headState int

const (
	headUntried headState = iota
	headInDoubt           // HEAD and GET both found nothing, which proves nothing
	headWorks
	headRefused
)

// headKey keeps manifests and blobs apart, since blobs may come from a store whose URLs are signed for GET alone.
type headKey struct{ host, kind string }

type headSupport struct {
	mu     sync.Mutex
	states map[headKey]headState
}

func (h *headSupport) state(key headKey) headState {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.states[key]
}

// learn only moves forward, so that a slow request cannot undo what a later one showed.
func (h *headSupport) learn(key headKey, state headState) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.states == nil {
		h.states = map[headKey]headState{}
	}
	h.states[key] = max(h.states[key], state)
}

// headOrGet looks a digest up, with one request once the host is known. get must remember its result.
// While HEAD is in doubt only GET is sent, until that finds something to try HEAD on.
func (c *Client) headOrGet(key headKey, head, get func() (string, error)) (string, error) {
	state := c.heads.state(key)
	if state == headRefused || state == headInDoubt {
		digest, err := get()
		if state == headRefused || transport.KindOf(err) != 0 {
			return digest, err
		}
	}
	digest, err := head()
	if err == nil {
		c.heads.learn(key, headWorks)
		return digest, nil
	}
	// A cache may answer HEAD only for what it holds, so only the mirror's word is taken.
	if !mayRefuseHead(err) || state == headWorks && c.options.Mirror && isAbsent(err) {
		return "", err
	}
	digest, err = get()
	if err == nil {
		c.heads.learn(key, headRefused)
	} else if isAbsent(err) {
		c.heads.learn(key, headInDoubt)
	}
	return digest, err
}

func mayRefuseHead(err error) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound,
		http.StatusMethodNotAllowed, http.StatusNotImplemented}, statusOf(err))
}

func isAbsent(err error) bool {
	kind := transport.KindOf(err)
	return kind == transport.NotFound || kind == transport.NoAccess
}

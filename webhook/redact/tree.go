package redact

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// MaxPaths bounds Result.Paths. Values beyond it are hidden all the same.
const MaxPaths = 256

// Result is a call without its secrets.
type Result struct {
	// Root shares every unchanged map and list with the original.
	Root map[string]any
	// Paths names the changed values, sorted, such as args.items.0.card.
	Paths []string

	// echoes has the values that were hidden whole, and quoted those that were found within a text.
	echoes, quoted *echoes
}

// Text hides credentials and the call's own secrets in a text made from the call, such as a rule's message.
func (r Result) Text(s string) string {
	found := credentials(s)
	for _, known := range []*echoes{r.echoes, r.quoted} {
		if known != nil {
			found = known.find(found, s, false)
		}
	}
	return cover(s, found)
}

// Tree hides the secrets of a decoded call, which it does not change. Maps and lists keep their shape.
//
// In a declared path, * is any key and lists are entered on the way. A path under args also covers the arguments of
// earlier calls in context.history.
func Tree(root map[string]any, declared [][]string) Result {
	paths := slices.Clip(declared)
	for _, path := range declared {
		if len(path) > 0 && path[0] == "args" {
			paths = append(paths, append([]string{"context", "history"}, path...))
		}
	}
	w := walker{trail: make([]step, 0, 8)}
	hidden, _ := w.object(root, place{paths: paths})
	if w.collected != nil {
		// Only now is it known what to look for in the rest of the call.
		w.collected.seal()
		w = walker{trail: w.trail, echoes: w.collected}
		hidden, _ = w.object(root, place{paths: paths})
	}
	if w.quoted != nil {
		w.quoted.seal()
	}
	slices.Sort(w.changed)
	return Result{Root: hidden, Paths: slices.Compact(w.changed), echoes: w.echoes, quoted: w.quoted}
}

type walker struct {
	trail     []step
	changed   []string
	collected *echoes // filled by the first walk
	echoes    *echoes // used by the second
	// quoted is for rules' messages only. Used on the call, it would let one text hide any word of another.
	quoted *echoes
}

// step is a key, or else an index.
type step struct {
	key   string
	index int
}

func (w *walker) visit(at step, node any, here place) (any, bool) {
	w.trail = append(w.trail, at)
	changed := false
	switch node := node.(type) {
	case map[string]any:
		if hidden, ok := w.object(node, here); ok {
			return w.leave(hidden, true)
		}
	case []any:
		if hidden, ok := w.list(node, here); ok {
			return w.leave(hidden, true)
		}
	case string:
		if hidden := w.text(node, here); hidden != node {
			w.note()
			return w.leave(hidden, true)
		}
	case json.Number:
		changed = w.isSecretNumber(string(node), here)
	case bool:
		changed = here.declared
	}
	if changed {
		w.note()
		node = Mark
	}
	return w.leave(node, changed)
}

func (w *walker) leave(node any, changed bool) (any, bool) {
	w.trail = w.trail[:len(w.trail)-1]
	return node, changed
}

func (w *walker) object(object map[string]any, here place) (map[string]any, bool) {
	var copied map[string]any
	var secretKeys []string
	for key, node := range object {
		if len(w.trail) == 0 && (key == "caller" || key == "now" || node == "") {
			continue // the guard wrote these itself
		}
		shown := w.key(key)
		within := here.under(key, object)
		if len(w.trail) == 0 && key == "session" {
			within = place{} // the call's own session names a conversation, and operators search by it
		}
		hidden, changed := w.visit(step{shown, -1}, node, within)
		if shown != key {
			secretKeys = append(secretKeys, key)
		} else if !changed {
			continue
		}
		if copied == nil {
			copied = maps.Clone(object)
		}
		copied[key] = hidden
	}
	if copied == nil {
		return object, false
	}
	w.rename(copied, secretKeys)
	return copied, true
}

// rename hides the secrets in keys, numbering those that would become the same.
func (w *walker) rename(object map[string]any, keys []string) {
	slices.Sort(keys)
	number := 1
	for _, key := range keys {
		hidden := w.key(key)
		shown := hidden
		for _, taken := object[shown]; taken; _, taken = object[shown] {
			number++
			shown = hidden + "#" + strconv.Itoa(number)
		}
		object[shown] = object[key]
		delete(object, key)
		w.trail = append(w.trail, step{shown, -1})
		w.note()
		w.leave(nil, true)
	}
}

func (w *walker) list(list []any, here place) ([]any, bool) {
	var copied []any
	for i, node := range list {
		if hidden, changed := w.visit(step{index: i}, node, here.at(i, list)); changed {
			if copied == nil {
				copied = slices.Clone(list)
			}
			copied[i] = hidden
		}
	}
	return copied, copied != nil
}

func (w *walker) key(key string) string {
	found := credentials(key)
	// No field of a call has a digit, so no value can make one vanish.
	if w.echoes != nil && digit.some(key) {
		found = w.echoes.find(found, key, true)
	}
	return cover(key, found)
}

func (w *walker) text(s string, here place) string {
	if at := here.secretIn(s); at.end > at.start {
		w.collect(s[at.start:at.end], here)
		return cover(s, []span{at})
	}
	found := credentials(s)
	for _, at := range found {
		if w.quoted == nil {
			w.quoted = new(echoes)
		}
		w.quoted.add(s[at.start:at.end], false)
	}
	if w.echoes != nil && w.trail[0].key != "tool" {
		found = w.echoes.find(found, s, here.command)
	}
	return cover(s, found)
}

func (w *walker) isSecretNumber(number string, here place) bool {
	if here.declared || here.secrecy == certain || here.secrecy == likely && len(number) >= shortestInside {
		w.collect(number, here)
		return true
	}
	return w.echoes != nil && len(number) >= shortestInside && w.echoes.longest(number) == len(number)
}

func (w *walker) collect(secret string, here place) {
	if w.echoes != nil {
		return
	}
	if w.collected == nil {
		w.collected = new(echoes)
	}
	w.collected.add(secret, here.declared)
}

// note adds the current place to the changed paths.
func (w *walker) note() {
	if len(w.changed) == MaxPaths {
		return
	}
	parts := make([]string, len(w.trail))
	for i, at := range w.trail {
		if at.index >= 0 {
			parts[i] = strconv.Itoa(at.index)
		} else {
			parts[i] = strings.ToValidUTF8(at.key[:min(len(at.key), 2*longestName)], "")
		}
	}
	w.changed = append(w.changed, strings.Join(parts, "."))
}

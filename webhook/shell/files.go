package shell

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var wildcardEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// path resolves a word that names a file. Wildcards that were quoted get a backslash.
func (a *analyzer) path(word value) string {
	a.spend(len(a.cwd()))
	if !word.glob && strings.ContainsAny(word.text, `*?[\`) {
		word.text = wildcardEscaper.Replace(word.text)
	}
	return join(a.cwd(), word.text)
}

func (a *analyzer) reads(words ...value)  { a.note(&a.Reads, words) }
func (a *analyzer) writes(words ...value) { a.note(&a.Writes, words) }

func (a *analyzer) note(list *[]string, words []value) {
	for _, word := range words {
		if word.text != "" && word.text != "-" {
			*list = append(*list, a.path(word))
		}
	}
}

// everything matches the globs that people use for all of a directory: *, .*, .[!.]*, ..?* and the like.
var everything = regexp.MustCompile(`^\.{0,2}(\[[^]]*\]|[?*])*\*$`)

func (a *analyzer) removes(words ...value) {
	for _, word := range words {
		if word.text == "" {
			continue
		}
		name := a.path(word)
		for everything.MatchString(path.Base(name)) {
			a.spend(len(name))
			name = path.Dir(name)
		}
		a.Removes = append(a.Removes, name)
	}
}

// isStream reports whether a path names an open file of the process.
func isStream(name string) bool {
	return strings.HasPrefix(name, "/dev/std") || strings.HasPrefix(name, "/dev/fd/") ||
		strings.HasPrefix(name, "/proc/") && strings.Contains(name, "/fd/")
}

// stored returns a file's content if the script supplies it, as opposed to the disk.
func (a *analyzer) stored(word value) (value, bool) {
	name := a.path(word)
	if content, ok := a.files[name]; ok {
		return content, true
	}
	switch {
	case word.text == "-" || name == "/dev/stdin" || isStream(name) && path.Base(name) == "0":
		return a.stdin, true
	case name == "/dev/null":
		return value{}, true
	case strings.HasPrefix(name, "/dev/tcp/") || strings.HasPrefix(name, "/dev/udp/"):
		return value{unknown, traits{downloaded: true}}, true
	}
	return unknownValue, isStream(name)
}

func (a *analyzer) content(word value) value {
	content, _ := a.stored(word)
	return content
}

func (a *analyzer) store(name string, content value, appends bool) {
	if appends {
		content = a.join([]value{a.files[name], content}, "")
	}
	if name != "/dev/null" {
		a.files[name] = content
	}
}

// mentions notes the words of an unfamiliar program, any of which may name a file: plainly, or as in --file=NAME,
// @NAME, NAME:/mount and REVISION:NAME.
func (a *analyzer) mentions(list *[]string, words []value) {
	excluded := false
	for _, word := range words {
		option, _, assigns := strings.Cut(word.text, "=")
		isOption := strings.HasPrefix(option, "-")
		excludes := isOption && (strings.Contains(option, "exclude") || strings.HasSuffix(option, "ignore"))
		if !excluded && !excludes && !isURL(word.text) && !strings.Contains(word.text, "\n") {
			for part := range strings.FieldsFuncSeq(word.text, func(r rune) bool { return r == '=' || r == '@' || r == ':' }) {
				if part[0] != '-' {
					a.spend(stepWork)
					a.note(list, []value{word.with(part)})
				}
			}
		}
		excluded = excludes && !assigns
	}
}

func isURL(text string) bool {
	return strings.Contains(text, "://") && !strings.HasPrefix(text, "file:")
}

func remove(a *analyzer, c *call) value {
	a.writes(c.operands...)
	if c.has("-r") || slices.ContainsFunc(c.operands, func(v value) bool { return v.found }) {
		a.removes(c.operands...)
	}
	if len(c.operands) == 1 && !c.operands[0].splits {
		c.uncertain = false // one word cannot be both an option and what to delete
	}
	return value{}
}

func removeTrees(a *analyzer, c *call) value {
	a.writes(c.operands...)
	a.removes(c.operands...)
	return value{}
}

// transfer follows cp, mv, ln and their like.
func transfer(a *analyzer, c *call) value {
	sources := c.operands
	target, ok := c.value("--target-directory")
	if !ok && len(sources) > 1 {
		sources, target = sources[:len(sources)-1], sources[len(sources)-1]
	}
	a.mentions(&a.Reads, sources)
	a.writes(target)
	if c.name == "mv" || c.name == "ln" { // a link is another way to write to its source
		a.writes(sources...)
	}
	if c.name == "mv" && target.text == "/dev/null" {
		a.removes(sources...)
	}
	if c.has("--delete") && !c.has("--dry-run") {
		a.removes(target)
	}
	for _, source := range sources {
		a.spend(len(target.text))
		inside := source.with(path.Join(target.text, path.Base(source.text)))
		a.writes(inside)
		content, ok := a.stored(source)
		if !ok && strings.HasSuffix(path.Dir(source.text), "bin") { // a program under a new name
			content, ok = value{text: quote([]value{source}).text + ` "$@"`}, true
		}
		if ok {
			a.store(a.path(target), content, false)
			a.store(a.path(inside), content, false)
		}
	}
	return value{}
}

func copyBlocks(a *analyzer, c *call) value {
	content := a.stdin
	var outputs []value
	for _, operand := range c.operands {
		switch key, name, _ := strings.Cut(operand.text, "="); key {
		case "if":
			file := operand.with(expandHome(name))
			a.reads(file)
			content = a.content(file)
		case "of":
			outputs = append(outputs, operand.with(expandHome(name)))
		}
	}
	a.writes(outputs...)
	for _, output := range outputs {
		a.store(a.path(output), content.doubted(), false)
	}
	return content.doubted()
}

// edit follows sed and its like, which write to their files only when told to.
func edit(a *analyzer, c *call) value {
	files := c.filesAfterPattern()
	a.reads(files...)
	if c.has("-i") {
		a.writes(files...)
	}
	return a.derived(c)
}

func search(a *analyzer, c *call) value {
	a.reads(c.filesAfterPattern()...)
	return a.derived(c)
}

// filesAfterPattern skips the first operand, unless an option has supplied the pattern or the program.
func (c *call) filesAfterPattern() []value {
	if len(c.operands) == 0 || c.has("--regexp") || c.has("--expression") || c.has("--file") {
		return c.operands
	}
	return c.operands[1:]
}

func download(a *analyzer, c *call) value {
	content := value{unknown, traits{downloaded: true}}
	for _, given := range c.values {
		if given.option.kind == writtenFile {
			a.store(a.path(given.value), content, false)
		} else if _, file, ok := strings.Cut(given.value.text, "@"); ok {
			a.reads(given.value.with(file))
		}
	}
	folder, _ := c.value("--directory-prefix")
	for _, operand := range c.operands {
		a.spend(len(folder.text))
		address, _, _ := strings.Cut(operand.text, "?")
		if file, ok := strings.CutPrefix(address, "file://"); ok {
			a.reads(operand.with(file))
		} else if c.has("--remote-name") || c.name == "wget" && !c.has("-O") {
			saved := value{text: path.Join(folder.text, path.Base(address))}
			a.writes(saved)
			a.store(a.path(saved), content, false)
		}
	}
	return content
}

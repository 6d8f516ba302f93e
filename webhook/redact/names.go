package redact

import (
	"slices"
	"strings"
)

// secrecy is how strongly a name says that its value is secret.
type secrecy int

const (
	public   secrecy = iota
	faint            // only if the value could be nothing else: key, pat
	possible         // only if the value looks random: STRIPE_KEY, sig
	chosen           // only if the value is quoted, or looks like a password: pass, pw
	likely           // unless the name is a word in a sentence: token, secret
	certain          // password, api_key
)

// suits reports whether a value is secret under a name of this level.
func (level secrecy) suits(value string) bool {
	switch level {
	case faint:
		return len(value) >= 24 && encoded.all(value) && looksRandom(value) && upper.some(value) && lower.some(value) &&
			strings.Count(value, "-")+strings.Count(value, "_")+strings.Count(value, "/") <= len(value)/12
	case possible:
		return looksRandom(value)
	case chosen:
		return looksRandom(value) || looksChosen(value)
	}
	return level != public
}

const longestName = 64

// endings are judged without case or separators. A name counts by its end: token_count is a count.
var endings = map[secrecy][]string{
	certain: strings.Fields(`password passwords passwd passphrase passcode pwd apikey apikeys accesskey secretkey
		privatekey signingkey encryptionkey masterkey accountkey sharedkey licensekey subscriptionkey clientkey authkey
		appkey sessionkey clientsecret accesstoken accesstokens refreshtoken authtoken apitoken apitokens dbpass userpass
		adminpass rootpass smtppass sshpass seedphrase recoverycode recoverycodes dockerconfigjson requirepass storepass keypass
		cvv cvc`),
	likely:   strings.Fields(`token secret secrets credential credentials authorization cookie cookies jwt bearer`),
	possible: strings.Fields(`auth sig signature pass sessionid`),
	faint:    strings.Fields(`key pat session basic`),
}

// trailers may follow an ending without changing what it names.
var trailers = strings.Fields(`value hash confirmation confirm data base string plain prod production staging dev test live`)

// harmlessTokens are places in a listing or pieces of text.
var harmlessTokens = strings.Fields(`page next continuation continue pagination paging cursor sync resume idempotency
	cancel cancellation max min num per start stop end first last prev eos bos pad unk sep cls mask`)

// tails marks the last three letters of every ending and trailer, which rules out most names with one look.
var tails = func() (marked [1 << 15]bool) {
	for _, ending := range slices.Concat(endings[certain], endings[likely], endings[possible], endings[faint], trailers, logins, []string{"_pw"}) {
		marked[tail(ending)] = true
	}
	return marked
}()

func tail(s string) int {
	n := len(s)
	return int(s[n-3]&31)<<10 | int(s[n-2]&31)<<5 | int(s[n-1]&31)
}

func mayEndSecretName(s string) bool {
	s = s[:digit.back(s, len(s), 2)]
	s = strings.TrimSuffix(s, "_")
	return len(s) >= 3 && tails[tail(s)]
}

// secrecyOf judges a key, a variable, a header or a flag by its name.
func secrecyOf(name string) secrecy {
	if !mayEndSecretName(name) || name == "PWD" || name == "OLDPWD" || name == "NOPASSWD" {
		return public
	}
	var buffer [longestName]byte
	letters := buffer[:0]
	for _, c := range []byte(name[max(len(name)-longestName, 0):]) {
		if letter[c] {
			letters = append(letters, c|0x20)
		}
	}
	plain, _ := cutEnding(string(letters), trailers)
	if kind, ok := strings.CutSuffix(plain, "token"); ok && isHarmlessToken(kind) {
		return public
	}
	if strings.HasSuffix(name, "_PASS") || strings.HasSuffix(name, "_PW") {
		return certain
	}
	if strings.Contains(plain, "public") && strings.HasSuffix(plain, "key") || plain == "idempotencykey" {
		return public
	}
	for level := certain; level > public; level-- {
		if level == possible && (strings.HasSuffix(name, "_KEY") || strings.HasSuffix(name, "_PAT")) {
			return level
		}
		if _, ok := cutEnding(plain, endings[level]); ok {
			return level
		}
	}
	return public
}

func isHarmlessToken(kind string) bool {
	return slices.Contains(harmlessTokens, kind) || strings.HasSuffix(kind, "page") || strings.HasSuffix(kind, "continuation")
}

func cutEnding(s string, list []string) (string, bool) {
	for _, ending := range list {
		if rest, ok := strings.CutSuffix(s, ending); ok {
			return rest, true
		}
	}
	return s, false
}

// logins name a user and a password together.
var logins = strings.Fields(`auth login credential credentials userpassword authenticate authentication`)

func isLogin(name string) bool {
	return slices.ContainsFunc(logins, func(login string) bool { return strings.EqualFold(name[max(len(name)-len(login), 0):], login) })
}

package redact

import (
	"slices"
	"strings"
)

// secrecy is how strongly a name says that its value is secret.
type secrecy int

const (
	public   secrecy = iota
	possible         // only if the value looks random: STRIPE_KEY, sig
	likely           // unless the name is a word in a sentence: token, secret
	certain          // password, api_key
)

const longestName = 64

// endings are judged without case or separators. A name counts by its end: token_count is a count.
var endings = map[secrecy][]string{
	certain: strings.Fields(`password passwords passwd passphrase passcode pwd apikey apikeys accesskey secretkey
		privatekey signingkey encryptionkey masterkey accountkey sharedkey licensekey subscriptionkey clientkey authkey
		appkey sessionkey clientsecret accesstoken accesstokens refreshtoken authtoken apitoken apitokens dbpass userpass
		adminpass rootpass smtppass sshpass seedphrase recoverycode recoverycodes dockerconfigjson cvv cvc`),
	likely:   strings.Fields(`token secret secrets credential credentials authorization cookie cookies jwt bearer`),
	possible: strings.Fields(`auth sig signature pass`),
}

// trailers may follow an ending without changing what it names.
var trailers = strings.Fields(`value hash confirmation confirm data base string plain`)

// harmlessTokens are places in a listing or pieces of text.
var harmlessTokens = strings.Fields(`page next continuation continue pagination paging cursor sync resume idempotency
	cancel cancellation max min num per start stop end first last prev eos bos pad unk sep cls mask`)

// tails marks the last three letters of every ending and trailer, which rules out most names with one look.
var tails = func() (marked [1 << 15]bool) {
	for _, ending := range slices.Concat(endings[certain], endings[likely], endings[possible], trailers) {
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
	if strings.HasSuffix(name, "_PASS") {
		return certain
	}
	for level := certain; level > public; level-- {
		if _, ok := cutEnding(plain, endings[level]); ok {
			return level
		}
	}
	if strings.HasSuffix(name, "_KEY") && !strings.Contains(name, "PUBLIC") {
		return possible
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

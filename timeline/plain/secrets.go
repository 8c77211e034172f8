package plain

import (
	"regexp"
	"slices"
	"strings"
)

const mask = "***"

// secretForm is a credential that shows by its form. Its pattern's groups are masked.
type secretForm struct {
	hints   []string // in lower case; text without any is spared the pattern
	pattern *regexp.Regexp
}

const (
	quotedValue = `\\"((?:[^\\]|\\[^"])+)|"((?:[^"\\]|\\.)+)|'([^']+)`
	argument    = `(?:` + quotedValue + `|([^\s"'-][^\s"']*))`
)

func form(pattern string, hints ...string) secretForm {
	return secretForm{hints, regexp.MustCompile(pattern)}
}

var secretForms = []secretForm{
	// user:password@host, with or without a scheme. The password may hold "@" and ":".
	form(`(?:(?:^|[\s"'\[({,=<“`+"`"+`])[\w.%+-]+|(?:://|:\\/\\/)[\w.%+-]*):((?:[^\s"'/\\]|\\?/[^\s"'/\\])[^\s"'@]*(?:@[^\s"',@]*)*)@[\w\[/.\\]`, "@"),
	form(`["'][\w.%+-]+:([^\s"'@/][^"'@\n]{0,63})@[\w.-]+:\d+["']`, "@"), // within quotes it may hold blanks too
	form(`://([\w-]{20,})@`, "@"), // a token in place of both
	form(`(?:^|\s)(?:-[a-z]*u|--(?:proxy-)?user)[ =]?(?:[^\s:'"]+:(\S+)|"[^\s:"]+:([^"]*)|'[^\s:']+:([^']*))`, "curl", "-u ", "--user"),
	form(`(?i)(?:passwords|secrets)\\?"?: ?\[\\?"([^\]]+?)\\?"\]`, "passwords", "secrets"),
	form(`(?i)\bpw(?:["']\s*:\s*|=)`+argument, "pw=", "pw'", `pw"`),
	form(`redis-cli [^\n|;]*?-a +`+argument, "redis-cli"),
	form(`(?i)identified (?:with \w+ )?by `+argument, "identified "),
	form(`(?i)auth(?:enticator)?\w*\s*=?\s*\(\s*["'][^"']*["']\s*,\s*(?:`+quotedValue+`)`, "auth"), // a user and a password
	form(`(?i)(?:\b|_)auth\\*["']?\s*[=:]\s*\\*["']?(?:[\w.@-]+:([^\s"'\\/][^\s"'\\]*)|([\w+/]{6,}=+|[\w+/]{16,}))`, "auth"),
	form(`\bBasic ([A-Za-z0-9+/]{8,}=+|(?:[A-Za-z0-9+/]{4}){6,})`, "basic "),
	form(`(?i)[?&](?:sig|(?:x-\w+-)?signature)=([^\s&"']{8,})`, "sig=", "signature="), // a signed URL
	form(`hooks\.slack\.com/services/([\w/]+)`, "hooks.slack"),
	form(`(?i)(?:passw(?:or)?d|secret|token)%3D([^\s&"']+?)(?:%26|[\s&"']|$)`, "%3d"),
	// A name and its value, each in a field of its own.
	form(`(?i)(?:passw(?:or)?d|secret|token|api_?key)\\?"(?:,? ?\\?"?value\\?"? ?[=:] ?(?:`+quotedValue+`)|>([^<\s]+)</)`, "pass", "secret", "token", "apikey", "api_key"),
	form(`(?i)["']--?[\w-]*(?:passw(?:or)?d|secret|token)\\?["'], ?(?:`+quotedValue+`)`, "pass", "secret", "token"),
	// After a blank alone, only a word with a digit or a sign is taken for a password, as "password mismatch" is none.
	form(`(?i)(?:password|bindpw|secret_?(?:access_?)?key) (?:is |was )?([a-z]+[\d!@#$%^&*+][^\s"',;]*|\d+[a-z][^\s"',;]*)`, "password ", "bindpw ", "secret"),
	// -p is a password only beside a user or after a known client.
	form(`(?:\s(?:-u|--user(?:name)?)[ =]|\b(?:couchbase-cli|cb[a-z_]+|tt|tarantoolctl|cartridge|sshpass|mysql\w*|runDiffer\.sh) )(?:[^\n|;]*?\s)??-p ?`+argument, " -p"),
	form(`\s-p ?`+argument+`\s[^\n|;]*?(?:-u|--user(?:name)?)[ =]`, " -p"),
	form(`(?i)\.passw(?:or)?d\s*\((?:[^,()]*,)?\s*(?:`+quotedValue+`)`, ".passw"),
	form(`(?i)authorization[\\"']*\s*[:=,]\s*[\\"'\[]*(?:(?:basic|bearer|apikey|token|negotiate|ntlm) +([^\s"'\\\]]+)|(?:digest|aws4-\S+) +([^\n]+)|([^\s"'\\\]]+))`, "authorization"),
	form(`\[\\?"=\\?", ?\\?"\w*(?:passw(?:or)?d|secret|token)\\?", ?(?:`+quotedValue+`)`, `["=`, `[\"=`), // an update of a tuple
	form(`(?i)\bbearer +([\w.~+/=-]{8,})`, "bearer "),
	form(`(?i)(?:^|[\s"'])(?:set-)?cookie: +([\w-]+=[^\n"']*)`, "cookie: "),
	form(`(?s)PRIVATE KEY-----(.+?)(?:-----END|$)`, "private key-----"),
	form(`\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`, "eyj"),
	form(`\b((?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{30,}|github_pat_\w+|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,}|[sr]k_live_\w+|AIza[\w-]{35}|sk-[\w-]{30,}|hv[sb]\.[\w-]{24,})`,
		"akia", "asia", "ghp_", "gho_", "ghs_", "_pat_", "glpat-", "xox", "k_live_", "aiza", "sk-", "hvs.", "hvb."),
	form(`(\$2[aby]\$\d\d\$[\w./]{53})`, "$2a", "$2b", "$2y"),

	// The bodies of documents that XDCR and its differ log are as private as a password.
	form(`(?si)(?:body|\bdata|\breq|\bresp\w*)[=: ]+<ud>(.+?)(?:</ud>|$)`, "<ud>"),
	form(`(?s)body with xattr: (.+)`, "body with xattr: "),
	form(`"(?:Body|Value)": ?"((?:[^"\\]|\\.)+)`, `"body":`, `"value":`),
}

var (
	// Of these, LowerASCII changes only the ASCII letters.
	passwordAbroad = strings.Fields("passwort kennwort wachtwoord motdepasse mot_de_passe contrasena contraseña senha parol parola haslo hasło " +
		"пароль Пароль ПАРОЛЬ 密码 密碼 パスワード 비밀번호")
	// Every secretName holds one of these.
	secretStems = append([]string{"pass", "pwd", "secret", "token", "cookie", "credential", "-sha", "sessionid", "psk",
		"_key", "-key", ".key", "apikey", "accesskey", "privatekey", "clientkey", "accountkey", "encryptionkey", "masterkey", "licensekey", "authkey", "appkey"}, passwordAbroad...)
	secretName = regexp.MustCompile(`(?i:passw(?:or)?ds?|passphrase|passcode|pwd|j?sessionid|secret|token|cookie|credentials?|chap-sha1|pap-sha256|` + strings.Join(passwordAbroad, "|") + `|` +
		`(?:passw(?:or)?d|pwd)[_.-]?(?:hash|secure|\d)|(?:api|access|secret|private|client|account|encryption|master|license|auth|app|signing|hmac|ssh|shared)[_.-]?key(?:[_.-]?id)?|` +
		`(?:^|[_.-]|store|key)pass|(?:^|[_.-])psk)$|[a-z]Pass$`)
	// What follows a secret's name: "=x", `": "x"`, Erlang's `,"x"`, Java's " [x]", XML's ">x<".
	namedValue = regexp.MustCompile(`^(?:[\\"'\]>]*[ \t]*(?:=>|[=:])[ \t]*(?:<<|\[)?(?:` + quotedValue + `|\[(.+?)\]\]|\\{3}"(.+?)\\{3}"|<ud>(.*?)</ud>|(?P<bare>[^\s"'\\{\[(]\S*))` +
		`|(?:"?>>)?,\s*(?:<<|\{\w+,)?"((?:[^"\\]|\\.)+)"(?:>>)?\}| (?:is )?(?:` + quotedValue + `|\[([^\]]+)\])|>([^<\s]+)</)`)
	flagValue = regexp.MustCompile(`^ +` + argument)
	// A bare value ends before the next pair, or with the string or the brackets around it.
	bareEnd = regexp.MustCompile(`[&;,][\w.-]+=.*|\\?["'](?:[,})\]].*)?$|[,;})\]”]+$`)
	// A line of a PEM file, cut from its header.
	pemLine = regexp.MustCompile(`^[A-Za-z0-9+/]{64}$`)
)

// MaskSecrets replaces passwords, tokens and keys with "***".
func MaskSecrets(text string) string {
	if len(text) == 64 && pemLine.MatchString(text) && strings.ContainsAny(text, "GHIJKLMNOP") {
		return mask
	}
	if !mayHoldSecret(text) {
		return text
	}
	lower := LowerASCII(text)
	secrets := namedSecrets(text, lower)
	for _, form := range secretForms {
		if slices.ContainsFunc(form.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			for _, match := range form.pattern.FindAllStringSubmatchIndex(text, -1) {
				secrets = appendGroups(secrets, match, 0)
			}
		}
	}
	if len(secrets) == 0 {
		return text
	}
	slices.SortFunc(secrets, func(a, b stretch) int { return a.from - b.from })
	var out strings.Builder
	copied := -1
	for _, secret := range secrets {
		if secret.from > copied {
			out.WriteString(text[max(copied, 0):secret.from] + mask)
		}
		copied = max(copied, secret.to)
	}
	return out.String() + text[copied:]
}

// hintsByStart holds the hints and the stems under a hash of their first three bytes.
var hintsByStart = func() (table [1 << 10][]string) {
	hints := slices.Clone(secretStems)
	for _, form := range secretForms {
		hints = append(hints, form.hints...)
	}
	for _, hint := range hints {
		if len(hint) >= 3 {
			table[startHash(hint)] = append(table[startHash(hint)], hint)
		}
	}
	return table
}()

func startHash(text string) uint32 {
	return (uint32(text[0])<<16 | uint32(text[1])<<8 | uint32(text[2]) | 0x202020) * 0x9e3779b1 >> 22
}

// mayHoldSecret passes over text once, as every record that is shown comes here.
func mayHoldSecret(text string) bool {
	for rest := text; len(rest) >= 3; rest = rest[1:] {
		for _, hint := range hintsByStart[startHash(rest)] {
			if len(rest) >= len(hint) && strings.EqualFold(rest[:len(hint)], hint) {
				return true
			}
		}
	}
	return strings.Contains(text, "@")
}

// IsSecretName reports whether a field, a setting or a flag of this name holds a credential.
func IsSecretName(name string) bool { return mayHoldSecret(name) && secretName.MatchString(name) }

type stretch struct{ from, to int }

func appendGroups(found []stretch, match []int, offset int) []stretch {
	for i := 2; i < len(match); i += 2 {
		if match[i] < match[i+1] {
			found = append(found, stretch{offset + match[i], offset + match[i+1]})
		}
	}
	return found
}

// namedSecrets finds the values that follow a secret's name.
func namedSecrets(text, lower string) (found []stretch) {
	for _, stem := range secretStems {
		for end := 0; ; {
			next := strings.Index(lower[end:], stem)
			if next < 0 {
				break
			}
			start := end + next
			for end = start + len(stem); end < len(text) && inName(lower[end]); {
				end++
			}
			for start > 0 && inName(lower[start-1]) {
				start--
			}
			if name := text[start:end]; secretName.MatchString(name) {
				before := len(found)
				if found = appendValue(found, text, name, end); len(found) > before {
					end = found[len(found)-1].to
				}
			}
		}
	}
	return found
}

func inName(c byte) bool { return c-'a' < 26 || c-'0' < 10 || c == '_' || c == '-' || c == '.' }

func appendValue(found []stretch, text, name string, at int) []stretch {
	if name[0] == '-' {
		if match := flagValue.FindStringSubmatchIndex(text[at:]); match != nil {
			return appendGroups(found, match, at)
		}
	}
	match := namedValue.FindStringSubmatchIndex(text[at:])
	if bare := 2 * namedValue.SubexpIndex("bare"); match != nil && match[bare] >= 0 {
		value := text[at+match[bare] : at+match[bare+1]]
		if end := bareEnd.FindStringIndex(value); end != nil {
			match[bare+1] = match[bare] + end[0]
		} else if strings.HasSuffix(LowerASCII(name), "phrase") { // it may be several words
			line, _, _ := strings.Cut(text[at:], "\n")
			match[bare+1] = len(line)
		}
	}
	return appendGroups(found, match, at)
}

// LowerASCII keeps every offset valid, which strings.ToLower does not.
func LowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if c-'A' < 26 {
			lower[i] = c | 0x20
		}
	}
	return string(lower)
}

package plain

import (
	"strings"
	"testing"
)

// Each § stands for a secret.
var credentials = []string{
	`Authorization: Bearer §`, `Authorization: Basic §`, `"Authorization":["Basic §"],"Host":["a"]`, `-H 'authorization: ApiKey §' url`,
	`Authorization: §`, `got Bearer § from`, `Cookie: §`, `X-Api-Key: §`, `token=§`, `api_key: §`, `apiKey = "§"`,
	`aws_secret_access_key=§`, `s3.client.default.secret_key=§ next`, `ssl_key_passphrase=§`, `pwd=§`, `DB_PASS=§ app`,
	`plugins.security.ssl.http.keystore_password: §`, `GET /x?access_token=§&pretty=1`, `{user: a, password: §}`, `password => '§'`,
	`{"msg":"password=§","a":1}`, `{\"password\":\"§\"}`, `opts["password"] = "§"`, `<password>§</password>`, `Password:<ud>§</ud> x`,
	`couchbase-cli xdcr-setup -u Administrator -p §`, `couchbase-cli xdcr-setup --xdcr-password § --create`, `cbstats a:11210 all -p § -b x`,
	`tt connect db:3301 -u admin -p §`, `tool -p § -u admin`, `xdcrDiffer -sourcePassword '§'`, `keytool -storepass §`, `--password=§`,
	`box.schema.user.passwd('admin', '§')`, `box.schema.user.passwd("§")`, `box.schema.user.create('a', {password = '§'})`,
	`{password,"§"}`, `{<<"password">>,<<"§">>}`, `ops [["=", "password", "§"]]`, `with password '§'`, `bad password [§]`, `{"chap-sha1": "§"}`,
	`replicator:§@/var/run/t.sock`, `redis://:§@cache:6379`, `“rep:§@db:3301”`,
	`redis-cli -h cache -a § ping`, `GET https://a/c?sv=2020&sig=§&x=1`, `CREATE USER a IDENTIFIED BY '§'`, `CB_REST_AUTH=Administrator:§`,
	`{password = [[§]]}`, `password%3D§%26user%3Da`, `\\\"password\\\":\\\"§\\\"`, `http_auth=('admin', '§')`, `PasswordAuthenticator("a", "§")`,
	`<entry key="password">§</entry>`, `<property name="db.password" value="§"/>`, `{"name":"DB_PASSWORD","value":"§"}`, `["--password","§"]`,
	`Kennwort: §`, `db_senha=§`, `{"contraseña": "§"}`, `Пароль: §`, `пароль = '§'`, `密码=§`,
	`{'pw': '§'}`, `signing_key: §`, `psk=§`, `JSESSIONID=§`, `tool -u admin:§`, `login with password § failed`,
	"-----BEGIN RSA PRIVATE KEY-----§-----END RSA PRIVATE KEY-----",
	`req.Body=<ud>§</ud>, more`, `data: <ud>§</ud>`, `respBody=<ud>§</ud>`, `req=<ud>§</ud>`, `document body <ud>§</ud>`,
	`body with xattr: §`, `{"Body":"§","Cas":1}`,
}

func TestCredentialsAreMaskedAndNothingElse(t *testing.T) {
	for _, form := range credentials {
		want := "E> " + strings.ReplaceAll(form, "§", mask)
		for _, secret := range []string{"Planted01", "p1+ant.ed==", mask} {
			if got := MaskSecrets("E> " + strings.ReplaceAll(form, "§", secret)); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		}
	}
	check(t, MaskSecrets, map[string]string{
		`password=ab;cd,ef"gh next`:                                           `password=*** next`,
		`passphrase: correct horse`:                                           `passphrase: ***`,
		`id AKIA` + `ABCDEFGHIJKLMNOP used`:                                   `id *** used`,
		`eyJhbGciOiJI.eyJzdWIiOiIx.c2ln`:                                      mask,
		strings.Repeat("MIIEvQIBADANBgkq", 4):                                 mask,
		strings.Repeat("5c80669e69528bd5", 4):                                 "",
		`uri = "replicator:two words@db:3301"`:                                `uri = "replicator:***@db:3301"`,
		`"passwords": ["one", "two"]`:                                         `"passwords": ["***"]`,
		`req.Key=<ud>order-7</ud>`:                                            "",
		`sent Basic YWRtaW46YWRtaW4= to`:                                      `sent Basic *** to`,
		`{"auth":"YWRtaW46YWRtaW4="}`:                                         `{"auth":"***"}`,
		`password mismatch; Basic authentication failed; auth: chap; task-12`: "",
		`mkdir -p /var/lib; ssh -p 22 a`:                                      "",
		`16 keys in tokens: key: [7], primary_key=5`:                          "",
		`signature: 114, bypass=true, passed: 3`:                              "",
		`Duplicate key exists in unique index 'primary'`:                      "",
	})
}

func BenchmarkMaskSecrets(b *testing.B) {
	const line = `main/113/applier/replicator I> remote vclock {1: 98, 2: 5} local vclock {1: 81}, Duplicate key exists`
	b.SetBytes(int64(len(line)))
	for b.Loop() {
		MaskSecrets(line)
	}
}

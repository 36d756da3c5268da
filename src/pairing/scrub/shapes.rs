//! Secrets that show by their shape, or by their place in a URL, a command or a statement.

use std::ops::Range;

use regex::{Match, Regex};

use super::Secrecy::{self, Likely, Password, Possible};
use super::keys::HINTS;
use super::values;
use super::words::{WORD, Words};

/// Where a shape has a group, that is the secret. Otherwise all of it is. `␣` is what separates
/// the arguments of a command, on a line or in a list.
const SHAPES: &[(Secrecy, &str)] = &[
    // A PEM key, to its footer or to the end of what is there.
    (Password, r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\z)"),
    // A JWT or a JWE.
    (Password, r"eyJ[A-Za-z0-9_-]{6,}(?:\.[A-Za-z0-9_-]*){1,4}"),
    (Password, r#"(?i-u:bearer):?(?:[ \t]|%20)+(?:\\*["'])?([A-Za-z0-9._~+/=|:%!*$@#^-]+)"#),
    (Password, r"Basic ([A-Za-z0-9+/]{6,}==?)"),
    (Possible, r"(?:Basic|Digest|Negotiate|NTLM|SSWS) ([A-Za-z0-9+/_=-]{8,})"),
    // A password in a URL. It may hold `/` and `@`, so it is told from a port and from a host.
    (
        Password,
        r#"(?x) : (?: \\?/ ){2} [^\s/:"\[]* : (
            (?: [0-9]+ [^0-9\s/?\#"\\] | [^0-9\s"\\] ) [^\s"@]*  # not a port and then a path
            (?: @ [^\s/"@.:]* / [^\s"@?]* | @ [^\s/"@]* )*
          | [0-9]+
        ) @"#,
    ),
    // These have no path that holds an `@`, so even what looks like a port is a password.
    (
        Password,
        r#"(?:postgres|mysql|mariadb|mssql|mongodb|redis|amqp)[a-z0-9+]*://[^\s/:"]*:([^\s"@=]+)@"#,
    ),
    // The same in a URL that is itself encoded, in Go's form for MySQL, and in Oracle's.
    (Password, r"(?i-u)%3A%2F%2F[\w.-]*%3A((?:[\w.~-]|%[0-9A-F][0-9A-E]|%[3-7]F)+)%40"),
    (Password, r#"(?-u:\w):([^\s:"']+)@(?:tcp|unix)\("#),
    (Password, r#"(?:oracle:[a-z]+:|sqlplus␣)(?-u:\w)+/([^\s"@]+)@"#),
    // A token in place of a user, a signed URL, and a grant of OAuth.
    (Password, r"://([A-Za-z0-9_-]{20,})(?::[a-z-]*)?@"),
    (Password, r#"[?&](?:sig|(?:X-Amz-|X-Goog-)?Signature)=([^\s&"']+)"#),
    (Likely, r#"[?&]appid=([^\s&"']{16,})"#),
    (Possible, r#"[?&]code=([^\s&"']+)"#),
    // URLs that are their own key.
    (
        Password,
        r"(?x-u) (?:
            hooks\.slack\.com/(?: services | workflows | triggers )/ | api\.telegram\.org/bot\d+:
          | discord(?:app)?\.com/api/webhooks/\d+/ | \.office\.com/webhook(?:b2)?/
          | hooks\.zapier\.com/hooks/catch/ | maker\.ifttt\.com/trigger/\w+/with/key/
          | hook\.\w+\.make\.com/ | hc-ping\.com/ | \.infura\.io/v3/ | \.alchemy\.com/v2/
        ) ( [\w/@-]+ )",
    ),
    (Likely, r"/(?:web)?hooks?/([A-Za-z0-9_-]{20,})"),
    // A key in place of a user.
    (Possible, r#"(?:[ \t"']-u|--user)␣([A-Za-z0-9_-]{16,}):"#),
    // A user and a password, as an argument and in Python.
    (
        Password,
        r#"(?:[ \t"']-[uU]|--(?:proxy-)?user)(?:=|␣)?["']?[^\s:"'+]+:([0-9]*[^\s"'0-9/][^\s"']*)"#,
    ),
    (
        Password,
        r#"(?:curl|wget|https?)␣(?:[^\n]*?␣)??(?:-[au]|--user)(?:=|␣)?[^\s:"']+:([^\s"']+)"#,
    ),
    (Password, r#"(?:auth=|Auth|\.login)\(["'][^"'\n]*["'], *["']([^"'\n]+)["']"#),
    (Password, r#"(?:-U|--user)(?:=|␣)[^\s%"']+%([^\s"']+)"#),
    (Likely, r#"(?:-[uU]|--user(?:name)?)␣[^\s"']+␣-[pP]␣([^\s"']+)"#),
    (Likely, r#"(?i-u:credentials|creds|login):? +["']?[A-Za-z0-9_.@-]+:([^\s"']+)"#),
    // Flags that take a password only in these commands.
    (
        Password,
        r#"(?:mysql|mariadb|7z|rar)[a-z]*␣(?:[^\n|;&]*?␣)??-p(?:'([^'\s,][^'\n]*)'|([^\s"']+))"#,
    ),
    (Password, r#"(?:sshpass| login|["']login|mongo[a-z]*)␣(?:[^\n|;&]*?␣)??-p␣([^\s"']+)"#),
    (Password, r#"redis-cli␣(?:[^\n|;&]*?␣)??-a␣([^\s"']+)"#),
    (Password, r#"(?:sqlcmd|bcp|unzip|zip|mosquitto_[ps]ub)␣(?:[^\n|;&]*?␣)??-P␣([^\s"']+)"#),
    (Password, r#"openssl␣(?:[^\n|;&]*?␣)??-[kK]␣([^\s"']+)"#),
    (Password, r#"htpasswd␣-[a-zA-Z]*b[a-zA-Z]*␣(?:[^\s]+␣){2}([^\s"']+)"#),
    (Password, r#"ldap[a-z]+␣(?:[^\n|;&]*?␣)??-w␣([^\s"']+)"#),
    (Password, r#"echo␣([^\s"'|]+)["']? *\| *(?:sudo -S|chpasswd|[^\n|]*--password-stdin)"#),
    (Likely, r#"(?-u:\b)(?:AUTH␣(?:[a-z]+␣)?|LOGIN␣[^\s]+␣)([^\s"']+)"#),
    (Password, r#"ConvertTo-SecureString(?: -String)? ["']([^"'\n]+)"#),
    // SQL.
    (Password, r"(?i-u:set password for) [^\s]+ *= *'([^'\n]+)'"),
    (
        Password,
        r"(?i-u:password|identified(?: with \w+)? by)(?: +[NE]?|\()\\?'((?:[^'\s]|'')(?:[^'\n]|'')*)'",
    ),
    (Password, r#"(?i-u:identified by) +"?([^\s"';]+)"#),
    // Vendors' keys, which must come last. An escape or a colour code also begins a word.
    (
        Password,
        r"(?x-u) (?: \b | _ | \\[nrt] | %[0-9A-F]{2} | \x1b\[[0-9;]*m ) (
            (?: sk | xai | pplx | tvly | nvapi | csk | xox[abeprs] | xapp | gl(?:pat|rt|dt|ptt|cbt) )
            - [\w-]{10,}
          | [sr]k_(?: live | test ) _ [A-Za-z0-9]{8,}
          | (?: gh[pousr] | github_pat | whsec | lsv2_(?:pt|sk) | pcsk | pylf_v\d | glsa | sntry[su]
              | sb_secret | dckr_pat | pscale_(?:pw|tkn) | lin_api ) _ [\w+/=-]{16,}
          | (?: hf | npm | gsk | shp(?:at|ss|ca) | do[por]_v1 | r8 | jina | e2b | sbp | ntn | glc | sk
              | apify_api | ph[xs] | nfp | rnd | figd | ops | fw | tgp_v1 ) _ [A-Za-z0-9]{20} [\w+/=-]*
          | (?: AKIA | ASIA ) [A-Z0-9]{16}
          | (?: AIza | ya29\. | GOCSPX- | 1//0 | pypi-AgE | ATATT3 | ABSK | hv[sbr]\. | dp\.(?:pt|st)\.
              | PMAK- | NRAK- | xkeysib- | sq0(?:atp|csp)- | AGE-SECRET-KEY-1 | pat-(?:na|eu)1- )
            [\w.+/=-]{19,} [\w=]
          | (?: fc- | dapi | key- | SK ) [0-9a-f]{32} \b
          | (?: SG\. [\w-]{16,} | pat[A-Za-z0-9]{14} | \w{14} \.atlasv1 ) \. [\w-]{16,}
          | \d{8,10} :AA [\w-]{30,}
          | [\w~.]{3} \dQ~ [\w~.-]{31,}
        )",
    ),
];

/// The shortest secret that needs no separator before it: the head of a JWT.
const SHORTEST_BARE: usize = 10;

/// Whether no built-in rule can match `text`, as holds for most values. A pair, an element, a URL,
/// a command and a PEM key each need a separator, and every other shape a long word.
#[inline]
pub(super) fn is_plain(text: &str) -> bool {
    let next_word_length = |length, byte| match byte {
        b':' | b'=' | b'%' | b'<' | b' ' | b'\t' => None,
        b'/' => Some(0),
        _ => Some(length + 1).filter(|&length| length < SHORTEST_BARE),
    };
    text.bytes().try_fold(0, next_word_length).is_some()
}

pub(super) struct Shapes {
    /// Matches wherever a shape, a word or a key that sounds secret does.
    suspect: Regex,
    /// All of them at once, to clear a harmless text in one pass.
    any: Regex,
    /// Each by itself, as one secret may overlap another.
    each: Vec<(Secrecy, Regex)>,
    words: Words,
}

impl Shapes {
    pub(super) fn compile() -> Result<Self, regex::Error> {
        let pattern = |shape: &str| {
            let shape = shape.replace('␣', r#"(?:\\?["']?,?[ \t]+(?:\\?["'])?|\\?["'],\\?["'])"#);
            // Unicode's spaces would make each class many times larger.
            format!("(?:{})", shape.replace(r"\s", r"\t-\r\x20"))
        };
        let patterns: Vec<_> = SHAPES.iter().map(|(_, shape)| pattern(shape)).collect();
        let each = SHAPES.iter().zip(&patterns).map(|(row, it)| Ok((row.0, Regex::new(it)?)));
        let any = patterns.join("|");
        Ok(Self {
            suspect: Regex::new(&format!("{any}|(?:{WORD})|(?i-u:{HINTS})"))?,
            any: Regex::new(&any)?,
            each: each.collect::<Result<_, _>>()?,
            words: Words::compile()?,
        })
    }

    /// Whether no built-in rule can match `text`. It takes one pass, where finding takes three.
    pub(super) fn clears(&self, text: &str) -> bool {
        // Of all the rules, only that for vendors' keys can match in such a word as an id.
        let is_word =
            text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
        let suspect = self.each.last().filter(|_| is_word).map_or(&self.suspect, |(_, keys)| keys);
        !suspect.is_match(text)
    }

    pub(super) fn find(&self, text: &str, secrets: &mut Vec<Range<usize>>) {
        self.words.find(text, secrets);
        if !self.any.is_match(text) {
            return;
        }
        for (secrecy, shape) in &self.each {
            let is_secret = |found: &Match<'_>| {
                let is_prose =
                    text[..found.start()].ends_with(' ') && values::begins_prose(found.as_str());
                !is_prose && secrecy.hides_text(found.as_str())
            };
            let found = shape.captures_iter(text).filter_map(|all| all.iter().flatten().last());
            secrets.extend(found.filter(is_secret).map(|found| found.range()));
        }
    }
}

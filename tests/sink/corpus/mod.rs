//! How much the scrubber hides, and how much it garbles, on made-up and model-labelled texts.
//!
//! Each line is an error's message or, after `@`, metadata. `«…»` marks a secret and `⏎` a line
//! break. `‹a32›` stands for 32 random characters, so that no file holds what looks like a real key.

use phasetrace::event::{Progress, Status};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use regex::{Captures, Regex};

use crate::support::Traced;

/// A secret is out if this many of its characters in a row are, and do not come from its context.
const TELLING: usize = 6;

/// Fills in the templates, the same way each time.
pub(crate) fn expand(text: &str) -> String {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let (lower, upper, digits) =
        ("abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789");
    let mut pick = |alphabets: &[&str], count: usize| -> String {
        let alphabet = alphabets.concat().into_bytes();
        (0..count)
            .map(|_| char::from(alphabet[random.next_u32() as usize % alphabet.len()]))
            .collect()
    };
    let fill = |template: &Captures<'_>| {
        let count = template[2].parse().unwrap_or(0);
        match &template[1] {
            "a" => pick(&[lower, upper, digits], count),
            "b" => pick(&[lower, upper, digits, "+/"], count),
            "h" => pick(&[digits, "abcdef"], count),
            "l" => pick(&[lower], count),
            "U" => pick(&[upper, digits], count),
            "d" => pick(&["123456789"], count),
            // A password as people choose them.
            "p" => [pick(&[upper], 1), pick(&[lower], 7), pick(&["!*_-"], 1), pick(&[digits], 2)]
                .concat(),
            other => panic!("no template `{other}`"),
        }
    };
    Regex::new(r"‹(\w)(\d*)›").unwrap().replace_all(text, fill).into_owned()
}

/// The cases of `corpus` that come out wrong, each with what came out, and how many there are in all.
fn misses(corpus: &str) -> (Vec<String>, usize) {
    let corpus = expand(corpus);
    let cases: Vec<_> = corpus.lines().filter(|line| !line.starts_with("# ")).collect();
    let traced = Traced::new();
    for (number, case) in cases.iter().enumerate() {
        let text = case.replace(['«', '»'], "").replace('⏎', "\n");
        let failed =
            Progress::new("r", "c", "t", number.to_string(), Status::Failed, Default::default());
        traced.sink.record(match text.strip_prefix('@') {
            Some(json) => failed.with_metadata(serde_json::from_str(json).expect(case)),
            None => failed.with_error(text),
        });
    }
    let trace = traced.finish();
    let missed = cases.iter().enumerate().filter_map(|(number, case)| {
        let span = trace.one(&format!("t/{number}"));
        let out = format!("{} {}", span.error.as_deref().unwrap_or_default(), span.metadata());
        let secrets: Vec<_> = case.split(['«', '»']).skip(1).step_by(2).collect();
        let context: String = case.split(['«', '»']).step_by(2).collect();
        let is_out = |secret: &&str| {
            let parts = secret.as_bytes().windows(TELLING.min(secret.len()));
            parts
                .map(String::from_utf8_lossy)
                .any(|part| out.contains(&*part) && !context.contains(&*part))
        };
        let is_wrong =
            secrets.iter().any(is_out) || secrets.is_empty() == out.contains("[redacted]");
        is_wrong.then(|| format!("{case}\n    {out}"))
    });
    (missed.collect(), cases.len())
}

/// The manual states these counts.
#[test]
fn the_rates_are_as_the_manual_says() {
    let batches = [
        (include_str!("secrets-1.txt"), 0),
        (include_str!("harmless-1.txt"), 2),
        (include_str!("secrets-2.txt"), 0),
        (include_str!("harmless-2.txt"), 1),
        (include_str!("secrets-3.txt"), 1),
        (include_str!("harmless-3.txt"), 2),
        (include_str!("secrets-4.txt"), 1),
        (include_str!("harmless-4.txt"), 4),
        (include_str!("secrets-5.txt"), 7),
        (include_str!("harmless-5.txt"), 4),
    ];
    let counts = batches.map(|(corpus, _)| {
        let (missed, cases) = misses(corpus);
        println!("{}\n{} of {cases} are wrong\n", missed.join("\n"), missed.len());
        (missed.len(), cases)
    });
    assert_eq!(counts.map(|(missed, _)| missed), batches.map(|(_, expected)| expected));
    assert!(counts.iter().all(|&(missed, cases)| 20 * missed <= cases));
}

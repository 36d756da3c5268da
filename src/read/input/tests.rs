use std::io::{self, Read, Write};

use flate2::{Compression, write::GzEncoder};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};

use super::{Block, Cause, Documents};

const A: &str = r#"{"a":"é}{\"\\","n":[1,{"m":-2.5e3}]}"#;
const B: &str = r#"{"b":true}"#;

type Pieces = Vec<(u64, Result<String, Cause>)>;

fn drain(documents: &mut Documents<impl Read>) -> io::Result<Pieces> {
    let mut block = Block::default();
    while documents.take_piece(&mut block)? {}
    Ok(listed(&block))
}

fn listed(block: &Block) -> Pieces {
    block.pieces().map(|piece| (piece.line, piece.document.map(str::to_owned))).collect()
}

/// Hands out one byte at a time, so that every token straddles two reads.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(1).read(buffer)
    }
}

/// A pipe that has gone quiet: a read would block.
struct Quiet;

impl Read for Quiet {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("read from a quiet pipe"))
    }
}

#[track_caller]
fn check(input: impl AsRef<[u8]>, expected: &[(u64, Result<&str, Cause>)]) {
    let input = input.as_ref();
    let owned = |&(line, document): &(u64, Result<&str, Cause>)| (line, document.map(String::from));
    let expected: Pieces = expected.iter().map(owned).collect();
    assert_eq!(drain(&mut Documents::new(input)).unwrap(), expected);
    assert_eq!(drain(&mut Documents::new(Trickle(input))).unwrap(), expected);
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn zstd(text: impl AsRef<[u8]>) -> Vec<u8> {
    compress_to_vec(text.as_ref(), CompressionLevel::Fastest)
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn every_way_of_saving_two_lines_reads_the_same() {
    let windows = format!("\u{feff}{A}\r\n{B}\r\n");
    let forms = [
        format!("{A}\n{B}").into_bytes(),
        format!("{A}\r{B}\r").into_bytes(),
        format!("{A},\n  {B},\n\n").into_bytes(),
        format!("\0\0\0{A}\n{B}\n").into_bytes(),
        format!("\u{feff}{A}\n\u{feff}{B}\n").into_bytes(),
        format!("[{A},\n{B}]\n[]").into_bytes(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        gzip(utf16(&windows, u16::to_le_bytes)),
        [gzip(format!("{A}\n")), gzip(B)].concat(),
        [gzip(format!("{A}\n")), vec![0; 20_000], gzip(B), vec![0; 512]].concat(),
        [zstd(format!("{A}\n")), b"\x50\x2a\x4d\x18\x01\0\0\0x".into(), zstd(B)].concat(),
        [gzip(format!("{A}\n")), B.into()].concat(),
        windows.into_bytes(),
    ];
    for form in forms {
        check(form, &[(1, Ok(A)), (2, Ok(B))]);
    }
}

#[test]
fn empty_input_has_no_pieces() {
    for input in ["", "\n", "\u{feff}", "[ ]", " \r\n\t"] {
        check(input, &[]);
    }
}

#[test]
fn objects_may_share_a_line_or_take_many() {
    check(format!("{A}{B} {A}"), &[(1, Ok(A)), (1, Ok(B)), (1, Ok(A))]);
    let pretty = "{\n    \"a\": [\n      {\n      }\n    ]\n  }";
    check(
        format!("[\n  {pretty},\n  {pretty}\n]\n{B}"),
        &[(2, Ok(pretty)), (8, Ok(pretty)), (15, Ok(B))],
    );
    let unindented = "{\"a\":[\n{\"b\":1},\n{\"b\":2}\n]}";
    check(unindented, &[(1, Ok(unindented))]);
}

#[test]
fn a_log_line_is_skipped_whole_and_named() {
    let unquoted = Cause::Expected("a key in double quotes");
    for (line, cause) in [
        ("[INFO] sent {\"a\":1}", Cause::NotAnObject),
        ("[2026-01-01 10:00:00] up {", Cause::NotAnObject),
        ("} \"stray", Cause::NotAnObject),
        ("{'python': {\"a\":1}}", unquoted),
        ("[{pid}] started", unquoted),
        ("{", Cause::Torn),
    ] {
        check(format!("{A}\n{line}\n{B}\n"), &[(1, Ok(A)), (2, Err(cause)), (3, Ok(B))]);
    }
    check(format!("{A} ok"), &[(1, Ok(A)), (1, Err(Cause::Trailing))]);
}

#[test]
fn a_line_torn_at_any_byte_costs_only_itself() {
    for cut in 1..A.len() {
        let torn = &A.as_bytes()[..cut];
        check(torn, &[(1, Err(Cause::Torn))]);
        check([torn, format!("\n{B}").as_bytes()].concat(), &[(1, Err(Cause::Torn)), (2, Ok(B))]);
        check(
            [torn, format!("\n{B}\n{A}\n").as_bytes()].concat(),
            &[(1, Err(Cause::Torn)), (2, Ok(B)), (3, Ok(A))],
        );
    }
}

#[test]
fn a_bad_object_in_an_array_costs_only_itself() {
    let nan = r#"{"a":NaN}"#;
    check(
        [b"[{\"a\":\"\xe9\"},", format!("{nan},{B}]").as_bytes()].concat(),
        &[(1, Err(Cause::NotUtf8)), (1, Ok(nan)), (1, Ok(B))],
    );
}

#[test]
fn nesting_is_bounded() {
    let deep = format!("{{\"a\":{}\n{B}", "[".repeat(500));
    check(deep, &[(1, Err(Cause::TooDeep)), (2, Ok(B))]);
}

#[test]
fn a_missing_end_is_named() {
    check(format!("[\n{A},\n"), &[(2, Ok(A)), (1, Err(Cause::OpenArray))]);
    let archive = gzip(format!("{A}\n"));
    check(&archive[..archive.len() - 4], &[(1, Ok(A)), (2, Err(Cause::CutArchive))]);
}

#[test]
fn a_fault_of_an_archive_is_named() {
    let flipped = |mut archive: Vec<u8>, from_end: usize| {
        let at = archive.len() - from_end;
        archive[at] ^= 1;
        archive
    };
    let line = format!("{A}\n");
    for archive in [flipped(gzip(&line), 6), flipped(zstd(&line), 2)] {
        check(archive, &[(1, Ok(A)), (2, Err(Cause::DamagedArchive))]);
    }
    check([zstd(&line), zstd(B)[..12].into()].concat(), &[(1, Ok(A)), (2, Err(Cause::CutArchive))]);
}

#[test]
fn a_large_otlp_document_comes_in_parts_that_keep_their_resources() {
    let span =
        |n| json!({"n": n, "events": [{"attributes": [1, 2]}, {}], "text": "x".repeat(5_000)});
    let resource = |r: u64| {
        let scope = |s: u64| json!({"spans": (0..r).map(|n| span(s * r + n)).collect::<Vec<_>>()});
        json!({"resource": {"attributes": [r, r]}, "scopeSpans": [scope(0), scope(1)]})
    };
    let sizes = [1, 0, 700, 2, 3, 500];
    let whole = json!({"result": {"resourceSpans": sizes.map(resource)}});
    for text in [format!("{whole}\n{B}"), format!("{whole:#}\n{B}")] {
        let mut documents = Documents::new(text.as_bytes());
        let mut pieces = drain(&mut documents).unwrap();
        assert_eq!(pieces.pop(), Some((text.lines().count() as u64, Ok(B.to_owned()))));
        assert!(documents.bytes_held() < 5 << 20);

        let mut found = Vec::new();
        for (_, part) in pieces {
            let part: Value = serde_json::from_str(&part.unwrap()).unwrap();
            let list = |value: &Value| value.as_array().unwrap().clone();
            for group in list(&part["result"]["resourceSpans"]) {
                let spans =
                    list(&group["scopeSpans"]).into_iter().flat_map(|scope| list(&scope["spans"]));
                found.extend(
                    spans.map(|span| json!([group["resource"]["attributes"][0], span["n"]])),
                );
            }
        }
        let expected = sizes.iter().flat_map(|&r| (0..2 * r).map(move |n| json!([r, n])));
        assert_eq!(found, expected.collect::<Vec<_>>());
    }
}

#[test]
fn an_oversized_object_is_skipped_without_being_held() {
    let tail = format!("\"}},{B}]\n");
    let huge = io::repeat(b'x').take(4 << 20);
    let input = b"[{\"a\":\"".chain(huge).chain(tail.as_bytes());
    let mut documents = Documents::new(input).limit(B.len());
    assert_eq!(
        drain(&mut documents).unwrap(),
        [(1, Err(Cause::TooLarge(B.len()))), (1, Ok(B.to_owned()))]
    );
    assert!(documents.bytes_held() < 100_000);
}

#[test]
fn the_limit_is_on_each_object_and_not_on_its_line() {
    let input = format!("[{}]", [B; 50_000].join(","));
    let mut documents = Documents::new(input.as_bytes()).limit(100);
    assert_eq!(drain(&mut documents).unwrap(), vec![(1, Ok(B.to_owned())); 50_000]);
    assert!(documents.bytes_held() < 100_000);
}

#[test]
fn a_live_line_is_yielded_without_another_read() {
    for sent in [
        format!("{B}\n").into_bytes(),
        format!("{B}\r").into_bytes(),
        format!("{{\"torn\":\n{B}\n").into_bytes(),
        format!("{A}\n{A}\n{B}\n").into_bytes(),
        utf16(&format!("\u{feff}{B}\n"), u16::to_le_bytes),
    ] {
        let (mut documents, mut pieces) = (Documents::new(sent.chain(Quiet)), Vec::new());
        while pieces.pop().is_none_or(|(_, last)| last != Ok(B.to_owned())) {
            let mut block = Block::default();
            assert!(documents.fill_block(&mut block, true).unwrap());
            pieces = listed(&block);
        }
        assert!(documents.fill_block(&mut Block::default(), true).is_err());
    }
}

/// Bytes that are mostly JSON's own, since those are the ones that can mislead the scanner.
fn garbage() -> impl Strategy<Value = Vec<u8>> {
    let tokens = [
        "{", "}", "[", "]", "\"", "\\", ":", ",", "\n", "\r", " ", "1", "{\"k\":", "{\"k\":[",
        "\u{feff}",
    ];
    let token = prop_oneof![
        8 => prop::sample::select(tokens.to_vec()).prop_map(|token| token.as_bytes().to_vec()),
        1 => any::<u8>().prop_map(|byte| vec![byte]),
    ];
    prop::collection::vec(token, 0..12).prop_map(|tokens| tokens.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3_000,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_bytes_are_read_to_the_end_in_order(
        head in prop::sample::select(vec![&b""[..], b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xff\xfe", b"\0{"]),
        body in prop::collection::vec(garbage(), 0..6),
        limit in 0..40_usize,
    ) {
        let input = [head, &body.concat()].concat();
        let mut documents = Documents::new(Trickle(&input)).limit(limit);
        let pieces = drain(&mut documents).unwrap();
        let objects: Vec<_> = pieces.iter().filter(|(_, document)| document.is_ok()).collect();
        prop_assert!(objects.is_sorted_by_key(|(line, _)| line));
        prop_assert!(objects.iter().flat_map(|(_, text)| text).all(|text| text.len() <= limit));
    }

    /// The lines come in pairs: a single one between `{"k":[` and `]}` is rightly part of an object.
    #[test]
    fn clean_lines_survive_any_garbage_between_them(gaps in prop::collection::vec(garbage(), 1..6)) {
        let mut input = b"\n\n".to_vec();
        let mut clean = Vec::new();
        for (n, gap) in gaps.iter().enumerate() {
            let pair = [format!("{{\"clean\":{n}}}"), format!("{{\"clean\":[{n}]}}")];
            input.extend(gap);
            input.extend(format!("\n{}\n", pair.join("\n")).bytes());
            clean.extend(pair);
        }
        let pieces = drain(&mut Documents::new(&input[..])).unwrap();
        let objects = pieces.into_iter().filter_map(|(_, document)| document.ok());
        let found: Vec<_> = objects.filter(|text| text.contains("clean")).collect();
        prop_assert_eq!(found, clean);
    }
}

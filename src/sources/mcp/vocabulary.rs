//! The only words that the name of a guessed phase may have.
//!
//! No rule can tell that "alice smith" is a person and "search index" is not. So a name has only
//! words that are known to be about work, and the message itself is kept as metadata.

use std::sync::LazyLock;

use foldhash::HashSet;

const VERBS: &str = "access acquire add aggregate align allocate analyse analyze annotate answer append apply \
    approve archive ask assemble assign attach audit authenticate authorize await back backup \
    batch benchmark bind boot bootstrap browse build bundle cache calculate calibrate call cancel \
    capture change check checkout chunk classify clean cleanup clear click clone close cluster \
    collect combine commit compact compare compile compose compress compute configure confirm \
    connect consolidate convert copy count crawl create crop crunch debug decode decompress \
    decrypt deduplicate delete deliver deploy describe destroy detect diff discover dispatch \
    download draft draw drop dump edit email embed encode encrypt enrich enumerate estimate \
    evaluate execute expand explore export extract fetch fill filter finalize find finish fit fix \
    flush format gather generate get grade group handle handshake hash identify import index infer \
    ingest init initialise initialize insert inspect install interpret invoke join label launch \
    learn link lint list listen load locate lock log login look lookup make map match measure \
    merge migrate minify monitor mount move navigate normalize notify open optimise optimize pack \
    package paginate parse patch perform persist ping plan plot poll populate post predict prepare \
    preprocess print probe process profile provision prune publish pull purge push query queue \
    rank read reason rebase rebuild receive reconcile record recover reduce refine refresh \
    register release reload remove rename render repair replace replicate report request rerank \
    research reset resize resolve restart restore resume retrieve retry review rewrite roll \
    rollback route run sample sanitize save scale scan schedule score scrape search seed select \
    send serialize serve set setup shut sign simulate sleep snapshot solve sort spawn split stage \
    start stop store stream submit summarise summarize sync synchronize synthesize tag take test \
    think tokenize trace train transcode transcribe transfer transform translate trigger trim try \
    tune unpack unzip update upgrade upload use validate vectorize verify visit wait walk warm \
    watch work wrap write zip";

const NOUNS: &str = "\
    account analysis api app application argument article artifact asset attachment audio auth \
    authentication backend blob block branch browser bucket calendar candidate certificate \
    changelog chart code column comment compilation completion component config configuration \
    connection container content context conversion cpu credential csv customer data database \
    dataset db dependency deployment directory disk doc document documentation embedding endpoint \
    engine entry environment evaluation event execution extraction feature field file finding \
    folder frame generation git graph history html image info information ingestion initialization \
    input installation instance invoice issue item job json key layer library line local manifest \
    memory message metadata metric migration model module network new node note object old \
    operation order output page part payload pdf permission phase photo pipeline pod policy \
    preparation profile project prompt record registry remote repo repository resource response \
    result row rule schema screenshot script section segment server service session setting shard \
    site source sql state statistic status step storage summary system table target task template \
    text thumbnail ticket token tool transaction transcript tree unit up url user validation value \
    vector verification version video volume web website worker workspace";

/// How a word may end, and what its plain form has in that place.
const ENDINGS: [(&str, &str); 9] = [
    ("", ""),
    ("s", ""),
    ("es", ""),
    ("ies", "y"),
    ("ing", ""),
    ("ing", "e"),
    ("ed", ""),
    ("ed", "e"),
    ("ied", "y"),
];

/// `word` is in lower case.
pub(super) fn is_about_work(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| VERBS.split(' ').chain(NOUNS.split(' ')).collect());
    let is_form = |word: &str| {
        ENDINGS.iter().filter_map(|(ending, plain)| Some((word.strip_suffix(ending)?, plain))).any(
            |(stem, plain)| {
                // As in "running".
                let is_doubled =
                    matches!(stem.as_bytes(), [.., a, b] if a == b && a.is_ascii()) && stem != word;
                WORDS.contains(&*format!("{stem}{plain}"))
                    || (is_doubled && WORDS.contains(&stem[..stem.len() - 1]))
            },
        )
    };
    word.split('-').all(|part| {
        ["", "re", "un", "pre"]
            .iter()
            .any(|start| part == *start || part.strip_prefix(start).is_some_and(is_form))
    })
}

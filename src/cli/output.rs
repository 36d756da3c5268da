//! Prints an answer in the format that was asked for.

/// Takes a report, a list of runs or a comparison, which have the same methods for this.
macro_rules! print_answer {
    ($answer:expr, $format:expr, $console:expr) => {{
        use $crate::cli::args::Format;
        let (answer, console) = (&$answer, $console);
        let printed = console.print(|out| match $format {
            Format::Table => {
                write!(out, "{}", answer.table().styled(console.is_styled()).width(console.width()))
            }
            Format::Json => answer.write_json(out),
            Format::Csv => answer.write_csv(out),
            Format::Markdown => answer.write_markdown(out),
            Format::Html => answer.write_html(out),
        });
        // The table says so itself. The other formats usually go where nobody reads them at once.
        for reason in answer.partial.iter().filter(|_| $format != Format::Table) {
            console.warning(format_args!("the report may be partial: {reason}"));
        }
        printed
    }};
}

pub(super) use print_answer;

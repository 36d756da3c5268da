//! Takes input of any kind in any order, and keeps it until all has come.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::sync::Arc;

use super::arrival::ArrivalClock;
use super::events::{self, Sequence};
use super::input::{Block, Documents, Fragments};
use super::parser::{Parsed, Parser};
use super::sort::Sorter;
use super::spans::SpanSorter;
use super::{Account, Needs, Skipped, Spans};
use crate::model::anomaly::Anomalies;
use crate::model::event::Event;
use crate::model::span::{EncodedSpans, Span};
use crate::pairing::scrub::Scrubber;
#[cfg(feature = "cli")]
use crate::tracers::Copier;
use crate::tracers::SpanReader;
use crate::util::clock::Now;
use crate::util::parallel::map_in_order;

pub(crate) struct Collector {
    pub(crate) account: Account,
    pub(super) parser: Parser,
    pub(super) clock: ArrivalClock,
    /// Takes the spans that are to be sent on.
    pub(super) forward: Box<dyn Fn(EncodedSpans) + Send + Sync>,
    sequence: Sequence,
    events: Sorter,
    spans: SpanSorter,
}

impl Collector {
    pub(crate) fn new(needs: Needs, scrubber: Arc<Scrubber>) -> Self {
        let mut reader = SpanReader::new(scrubber);
        reader.wanted_keys.clone_from(&needs.keys);
        (reader.keeps_traits, reader.digests_arguments) =
            (needs.traits.is_some(), needs.has_arguments);
        Self::with(Parser {
            needs,
            spans: Some(reader),
            #[cfg(feature = "cli")]
            copier: None,
        })
    }

    /// One that takes only events, to [replay](Self::replay) them whole.
    pub(crate) fn of_events() -> Self {
        Self::with(Parser {
            needs: Needs { is_drawn: true, ..Needs::default() },
            ..Parser::default()
        })
    }

    /// Makes one [of events](Self::of_events) take spans too, and give them to `send` as they come.
    #[cfg(feature = "cli")]
    pub(crate) fn forwarding(
        mut self,
        copier: Copier,
        send: impl Fn(EncodedSpans) + Send + Sync + 'static,
    ) -> Self {
        (self.parser.copier, self.forward) = (Some(copier), Box::new(send));
        self
    }

    fn with(parser: Parser) -> Self {
        Self {
            account: Account::default(),
            parser,
            clock: ArrivalClock::new(),
            forward: Box::new(drop),
            sequence: Sequence::default(),
            events: Sorter::default(),
            spans: SpanSorter::default(),
        }
    }

    /// Reads a log or a file of spans to its end. If that fails, what was read until then stays.
    /// `on_skip` also gets the account, with the skipped line counted.
    pub(crate) fn read(
        &mut self,
        input: impl Read,
        is_pipe: bool,
        mut on_skip: impl FnMut(Skipped, &Account),
    ) -> io::Result<()> {
        let Self { account, parser, clock, forward, sequence, events, spans } = self;
        let mut documents = Documents::new(clock.watch(input, is_pipe));
        let mut take = |parsed: Parsed| {
            account.count(&parsed, &mut on_skip);
            sequence
                .place(&parsed.events)
                .for_each(|(key, event)| events.records().push_bytes(key, event));
            parsed.spans.iter().for_each(|span| spans.add(span));
            parsed.requests.into_iter().for_each(&*forward);
            parsed.fragments
        };

        let mut carried = Fragments::default();
        let read = map_in_order(
            |send| loop {
                let mut block = Block::default();
                let has_more = documents.fill_block(&mut block, is_pipe);
                let size = block.bytes();
                send((block, clock.now()), size);
                if !has_more? {
                    return Ok(());
                }
            },
            |(block, now)| (parser.parse(Some(&block), Fragments::default(), now), block, now),
            |(parsed, block, now)| {
                // Seldom, a container runtime has split a line across two blocks.
                carried = take(match std::mem::take(&mut carried) {
                    none if none.is_empty() => parsed,
                    fragments => parser.parse(Some(&block), fragments, now),
                });
            },
        );
        take(parser.parse(None, carried, clock.now()));
        sequence.end_input();
        read
    }

    /// How the spans that are to be [added](Self::add) must be read.
    pub(crate) fn span_reader(&self) -> SpanReader {
        self.parser.spans.clone().unwrap_or_default()
    }

    pub(crate) fn add(&mut self, span: &Span) {
        self.account.spans += 1;
        self.spans.add(span);
    }

    /// Pairs the events, and sorts all spans into groups.
    pub(crate) fn finish(mut self, own_only: bool) -> Spans {
        if let Some(SpanReader { scrubber, .. }) =
            self.parser.spans.filter(|_| self.account.events > 0)
        {
            events::pair(
                self.events.finish(),
                scrubber,
                &self.parser.needs,
                &mut self.account,
                &mut self.spans,
            );
        }
        self.spans.finish(self.account, own_only)
    }

    /// Hands over the events that have been read so far in order, each with its time of arrival.
    pub(crate) fn replay(
        &mut self,
        anomalies: &Anomalies,
        mut take: impl FnMut(Event, Now) -> ControlFlow<()> + Send,
    ) -> io::Result<()> {
        let (sorted, start) = (std::mem::take(&mut self.events).finish(), self.clock.start());
        events::in_order(&sorted, anomalies, |logged| match logged.outline.event() {
            Some(event) => take(event, logged.arrived.unwrap_or(start)),
            None => ControlFlow::Continue(()),
        })
    }
}

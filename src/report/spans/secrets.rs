//! Scrubs a stored span, which any tracer may have written under any rules.

use std::borrow::Cow;
use std::sync::Arc;

use compact_str::CompactString;

use super::Span;
use crate::pairing::scrub::Scrubber;

pub(super) fn replace(text: &mut CompactString, scrub: impl FnOnce(&str) -> Cow<'_, str>) {
    if let Cow::Owned(clean) = scrub(text) {
        *text = clean.into();
    }
}

impl Span {
    pub(crate) fn scrub(&mut self, scrubber: &Scrubber) {
        let Self { name, service, agent, model, tool, phase, outcome, .. } = self;
        let names = [service, agent, model, tool, phase, outcome].into_iter().flatten();
        names.chain([name]).for_each(|name| replace(name, |it| scrubber.text(it)));
        let ids = [&mut self.run_id, &mut self.parent_run_id, &mut self.call_id];
        ids.into_iter().flatten().for_each(|id| replace(id, |it| scrubber.id(it)));
        self.attributes.scrub(scrubber);
        self.resource.iter_mut().for_each(|resource| Arc::make_mut(resource).scrub(scrubber));
        if let Some(failure) = &mut self.failure {
            failure.message = scrubber.text(&failure.message).into_owned();
            failure.error_type.iter_mut().for_each(|kind| replace(kind, |it| scrubber.text(it)));
            for (key, value) in &mut failure.metadata {
                *value = scrubber.value(key, value).into_owned();
            }
        }
    }
}

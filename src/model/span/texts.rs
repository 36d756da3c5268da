//! All the text of a span in one string, so that a span is small and costs one allocation.

use std::io::{self, Read, Write};

use borsh::{BorshDeserialize, BorshSerialize};

use super::Span;

macro_rules! texts {
    ($($(#[doc = $doc:literal])* $variant:ident as $method:ident,)*) => {
        /// One of a span's texts. One that is not known is empty.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Text {
            $($variant,)*
        }

        pub(crate) const TEXTS: usize = [$(Text::$variant),*].len();

        impl Span {$(
            $(#[doc = $doc])*
            #[inline]
            pub(crate) fn $method(&self) -> &str {
                self.text(Text::$variant)
            }
        )*}
    };
}

texts! {
    Name as name,
    Tool as tool,
    Phase as phase,
    Model as model,
    Agent as agent,
    RunId as run_id,
    /// For a model call, the id of its response.
    CallId as call_id,
    Conversation as conversation,
    ParentRunId as parent_run_id,
    Service as service,
    /// Those that have no field, packed. They are kept only if a command looks for some.
    Attributes as attributes,
    /// The attributes of its resource, likewise.
    Resource as resource,
}

impl Text {
    pub(crate) const NAMES: [Self; 4] = [Self::Tool, Self::Phase, Self::Model, Self::Agent];
    pub(crate) const IDS: [Self; 4] =
        [Self::RunId, Self::CallId, Self::Conversation, Self::ParentRunId];
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Texts {
    pub(super) all: String,
    pub(super) ends: [u32; TEXTS],
}

impl Texts {
    #[inline]
    fn range(&self, text: Text) -> std::ops::Range<usize> {
        let start = (text as usize).checked_sub(1).map_or(0, |before| self.ends[before]);
        start as usize..self.ends[text as usize] as usize
    }
}

/// Most spans have only their first few texts, so the ends of the rest are left out.
impl BorshSerialize for Texts {
    #[inline]
    fn serialize<W: Write>(&self, out: &mut W) -> io::Result<()> {
        let used = self.ends.iter().take_while(|&&end| end < self.all.len() as u32).count();
        (&self.all, used as u8).serialize(out)?;
        self.ends[..used].iter().try_for_each(|end| end.serialize(out))
    }
}

impl BorshDeserialize for Texts {
    #[inline]
    fn deserialize_reader<R: Read>(input: &mut R) -> io::Result<Self> {
        let (all, used) = <(String, u8)>::deserialize_reader(input)?;
        let mut ends = [all.len() as u32; TEXTS];
        for end in ends.iter_mut().take(used.into()) {
            *end = u32::deserialize_reader(input)?;
        }
        Ok(Self { all, ends })
    }
}

impl Span {
    #[inline]
    pub(crate) fn text(&self, text: Text) -> &str {
        &self.texts.all[self.texts.range(text)]
    }

    /// It is cheapest in the order of [`Text`].
    #[inline]
    pub(crate) fn set(&mut self, text: Text, value: &str) {
        let (range, Texts { all, ends }) = (self.texts.range(text), &mut self.texts);
        let growth = (value.len() as u32).wrapping_sub(range.len() as u32);
        match range.start == all.len() {
            true => all.push_str(value),
            false => all.replace_range(range, value),
        }
        for (end, at) in ends.iter_mut().zip(0..) {
            *end = end.wrapping_add(if at >= text as u32 { growth } else { 0 });
        }
    }

    /// Takes some texts from `other`.
    pub(crate) fn copy(&mut self, texts: &[Text], other: &Self) {
        texts.iter().for_each(|&text| self.set(text, other.text(text)));
    }
}

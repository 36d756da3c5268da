//! Makes a kind of event from the list of its fields.

/// Declares [`Event`](super::Event) and each of its kinds, with a constructor, setters and JSON.
///
/// The fields in `new` are required. Each other one has a setter, whose argument's type is given.
/// Every kind also gets `metadata` and `timestamp`. A field with `[if method]` is written only if
/// that method says so, and one after `;` is private and never written.
macro_rules! events {
    ($(
        $(#[doc = $doc:literal])+
        $kind:ident = $tag:literal {
            #[doc = $new_doc:literal]
            new($(
                $(#[doc = $required_doc:literal])+
                $required:ident: $required_type:ty = $argument:ty $([if $is_written:ident])?,
            )+)
            $(
                $(#[doc = $field_doc:literal])+
                $field:ident: $type:ty = $setter:ident $given:tt,
            )*
            $(; #[doc = $private_doc:literal] $private:ident: $private_type:ty,)?
        }
    )+) => {
        /// Anything that a [`Sink`](crate::Sink) can record.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        // Each kind writes its own `type`.
        #[serde(untagged)]
        #[non_exhaustive]
        pub enum Event {
            $($(#[doc = $doc])+ $kind($kind),)+
        }

        impl Event {
            /// When it happened, if the host said so.
            pub fn timestamp(&self) -> Option<SystemTime> {
                match self {
                    $(Self::$kind(event) => event.timestamp),+
                }
            }
        }

        $(
            $(#[doc = $doc])+
            #[derive(Clone, Debug, PartialEq)]
            #[non_exhaustive]
            pub struct $kind {
                $($(#[doc = $required_doc])+ pub $required: $required_type,)+
                $($(#[doc = $field_doc])+ pub $field: $type,)*
                /// Any JSON. It is scrubbed, and exported under `phasetrace.metadata`.
                pub metadata: Value,
                /// When it happened. Otherwise it takes the time at which it is recorded.
                pub timestamp: Option<SystemTime>,
                $(#[doc = $private_doc] pub(crate) $private: $private_type,)?
            }

            impl $kind {
                #[doc = $new_doc]
                pub fn new($($required: $argument),+) -> Self {
                    Self {
                        $($required: $required.into(),)+
                        $($field: Default::default(),)*
                        metadata: Value::Null,
                        timestamp: None,
                        $($private: Default::default(),)?
                    }
                }

                $(setter!($field = $setter $given);)*
                setter!(metadata = with_metadata(Value));
                setter!(timestamp = at(SystemTime));
            }

            impl From<$kind> for Event {
                fn from(event: $kind) -> Self {
                    Self::$kind(event)
                }
            }

            impl Serialize for $kind {
                fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
                    let mut out = output.serialize_map(None)?;
                    out.serialize_entry("type", $tag)?;
                    $($(if self.$is_written())? {
                        self.$required.write(stringify!($required), &mut out)?;
                    })+
                    $(self.$field.write(stringify!($field), &mut out)?;)*
                    self.metadata.write("metadata", &mut out)?;
                    self.timestamp.write("timestamp", &mut out)?;
                    out.end()
                }
            }

            impl<'de> Deserialize<'de> for $kind {
                fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                    let reading = Reading { assumed_kind: Some($tag), ..Reading::default() };
                    match reading.deserialize(input)? {
                        Event::$kind(event) => Ok(event),
                        _ => Err(serde::de::Error::custom(concat!("`type` is not `", $tag, "`"))),
                    }
                }
            }
        )+
    };
}

/// Declares the builder method for a field. One that is given `Text` takes any kind of string.
macro_rules! setter {
    ($field:ident = $setter:ident(Text)) => {
        setter!($field = $setter(impl Into<String>) => Some($field.into()));
    };
    ($field:ident = $setter:ident($given:ty)) => {
        setter!($field = $setter($given) => $field.into());
    };
    ($field:ident = $setter:ident($given:ty) => $value:expr) => {
        #[doc = concat!("Sets [`", stringify!($field), "`](Self::", stringify!($field), ").")]
        #[must_use]
        pub fn $setter(mut self, $field: $given) -> Self {
            self.$field = $value;
            self
        }
    };
}

pub(super) use {events, setter};

//! Bytes in: event decoders and files.
//!
//! Every encoding in [`wire`] and [`files`] walks a record into a [`sink::Sink`]. The sink in
//! [`event`] knows paths and score shapes, so each of those is written once for all encodings.

pub mod envelope;
pub mod event;
pub mod files;
pub mod json;
pub mod sink;
pub mod survey;
pub mod wire;

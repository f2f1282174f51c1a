//! Validated values, settings and records: the vocabulary of every other folder.

pub mod classes;
pub mod event;
pub mod length;
pub mod limits;
pub mod mistake;
pub mod path;
pub mod pattern;
pub mod posteriors;
pub mod record;
pub mod reference;
pub mod rejection;
pub mod scores;
pub mod secret;
pub mod series;
pub mod settings;
pub mod time;
pub mod words;

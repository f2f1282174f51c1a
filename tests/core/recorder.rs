//! A sink that writes down what a reader gives it.

use crate::formats::sink::{Scalar, Sink};
use crate::model::time::timestamp;

/// Wants every field whose name does not begin with `unused`.
#[derive(Clone, Default)]
pub struct Recorder {
    paths: Vec<String>,
    leaves: Vec<String>,
}

impl Recorder {
    /// The last record, as `path=value` for each leaf.
    pub fn record(&self) -> String {
        self.leaves.join(" ")
    }

    fn place(&mut self, path: String) -> usize {
        self.paths.iter().position(|known| *known == path).unwrap_or_else(|| {
            self.paths.push(path);
            self.paths.len() - 1
        })
    }
}

impl Sink for Recorder {
    type Place = usize;

    fn begin(&mut self) -> usize {
        self.leaves.clear();
        self.place(String::new())
    }

    fn field(&mut self, at: usize, name: &[u8]) -> Option<usize> {
        (!name.starts_with(b"unused")).then(|| self.place(format!("{}.{}", self.paths[at], name.escape_ascii())))
    }

    fn item(&mut self, at: usize, index: usize) -> Option<usize> {
        Some(self.place(format!("{}[{index}]", self.paths[at])))
    }

    fn columns(&mut self, names: &[String]) -> Vec<Option<usize>> {
        let root = self.place(String::new());
        names.iter().map(|name| self.field(root, name.as_bytes())).collect()
    }

    fn put(&mut self, at: usize, value: Scalar) {
        let shown = match (value, value.text()) {
            // A long text is shown by where it is in memory, which tells copies apart.
            (_, Some(text)) if text.len() > 1_000 => format!("{}bytes@{:p}", text.len(), text.as_ptr()),
            (_, Some(text)) => format!("'{}'", text.escape_ascii()),
            (Scalar::Null, _) => "null".into(),
            (Scalar::Instant(time), _) => timestamp(time).to_string(),
            (Scalar::Local(time), _) => timestamp(time).to_string().replace('Z', "local"),
            _ => value.spelled(),
        };
        self.leaves.push(format!("{}={shown}", self.paths[at].trim_start_matches('.')));
    }
}

//! Errors that the user can cure.

/// A mistake in usage, configuration or reference. The message names the place and the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(pub String);

impl Mistake {
    /// The same mistake, led by the file or setting where it was made.
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }

    /// Several mistakes as one, a line each. `Ok` if there are none.
    pub fn gather(mistakes: Vec<Mistake>) -> Result<(), Mistake> {
        let lines: Vec<_> = mistakes.into_iter().map(|mistake| mistake.0).collect();
        if lines.is_empty() { Ok(()) } else { Err(Self(lines.join("\n"))) }
    }
}

/// Builds a [`Mistake`] as `format!` builds a string.
#[doc(hidden)]
#[macro_export]
macro_rules! mistake {
    ($($text:tt)*) => { $crate::model::mistake::Mistake(format!($($text)*)) };
}

/// "; did you mean `x`?" for the known name nearest to `given`, or nothing if none is near.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let given = given.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&given, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(String::new, |(_, name)| format!("; did you mean `{name}`?"))
}

/// A user's text made fit for a message: quoted, escaped and short.
pub fn quoted(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    let shown = String::from_utf8_lossy(&text[..text.len().min(60)]);
    format!("{shown:?}{}", if text.len() > 60 { "…" } else { "" })
}

/// Names joined by commas, cut after the first dozen.
pub fn listed<T: AsRef<str>>(names: &[T]) -> String {
    let shown: Vec<_> = names.iter().take(12).map(|name| name.as_ref().escape_debug().to_string()).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A share in per cent, to three digits.
pub fn percent(share: f64) -> String {
    let decimals = match share {
        0.0995.. => 1,
        0.00995.. | 0.0 => 2,
        _ => 3,
    };
    format!("{:.decimals$}%", 100.0 * share)
}

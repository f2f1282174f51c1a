//! What became of some records.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::formats::event::Decoded;
use crate::model::rejection::Reason;

#[derive(Clone, Debug, Default)]
pub struct DecodeStats {
    pub accepted: u64,
    pub filtered: u64,
    /// For each reason: how many, and the first of them with its place.
    pub rejected: BTreeMap<Reason, (u64, String)>,
}

impl DecodeStats {
    #[inline]
    pub fn count(&mut self, decoded: &Decoded, place: &dyn Display) {
        match decoded {
            Decoded::Event(_) => self.accepted += 1,
            Decoded::Filtered => self.filtered += 1,
            Decoded::Rejected(why) => {
                self.rejected.entry(why.reason).or_insert_with(|| (0, format!("{place}: {why}"))).0 += 1;
            }
        }
    }

    pub fn refused(&self) -> u64 {
        self.rejected.values().map(|(count, _)| count).sum()
    }

    pub fn refused_for(&self, reasons: &[Reason]) -> u64 {
        reasons.iter().filter_map(|reason| self.rejected.get(reason)).map(|(count, _)| count).sum()
    }

    /// A line for each reason.
    pub fn reasons(&self) -> Vec<String> {
        self.rejected.iter().map(|(reason, (count, first))| format!("{count} {reason}, such as {first}")).collect()
    }

    /// If so many scores are off the scale that the others are likely to have passed by chance, says so.
    ///
    /// Which scores pass then depends on their size, so the events that are left are no fair sample. A lone number
    /// passes more easily than a list, which must also sum to 1.
    pub fn off_scale(&self, are_lone: bool) -> Option<String> {
        /// Fewer may be stray records.
        const FEW: u64 = 10;
        let reasons = [Reason::Logits, Reason::Percentages, Reason::BadSum];
        let off = self.refused_for(&reasons);
        let one_in = if are_lone { 50 } else { 10 };
        let (_, example) = reasons.iter().filter_map(|reason| self.rejected.get(reason)).max()?;
        (off >= FEW && off * one_in > off + self.accepted).then(|| {
            format!(
                "the scores of {off} events are not probabilities, and leaving those out would bias the rest; see to \
                 `scale`, `task` and `classes` ({example})"
            )
        })
    }
}

//! Verdicts in place of scores, as a rule, a test or an LLM judge gives them.

pub mod absence;
pub mod outcomes;
pub mod stated;

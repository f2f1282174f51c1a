//! The page and the reports, each as one document that needs nothing else.

use base64::Engine;
use serde_json::Value;
use sha2::{Digest, Sha256};

macro_rules! asset {
    ($($name:literal),+) => { concat!($(include_str!(concat!("../../assets/page/", $name)), "\n"),+) };
}

const STYLE: &str = asset!("vendor/uPlot.min.css", "style.css");
const SHARED: &str = asset!("vendor/uPlot.iife.min.js", "chart.js");

/// A template with its script.
#[derive(Clone, Copy, Debug)]
pub struct Page {
    template: &'static str,
    script: &'static str,
}

/// Prevalence over time: live without data, or a replay's report. Each file uses only those before it.
pub const MONITOR: Page = Page {
    template: asset!("monitor.html"),
    script: asset!(
        "monitor/flags.js",
        "monitor/words.js",
        "monitor/state.js",
        "monitor/dom.js",
        "monitor/scales.js",
        "monitor/overlays.js",
        "monitor/charts.js",
        "monitor/figures.js",
        "monitor/shifts.js",
        "monitor/pickers.js",
        "monitor/main.js"
    ),
};
/// The report of `evaluate`.
pub const EVALUATION: Page = Page { template: asset!("evaluation.html"), script: asset!("evaluation.js") };

impl Page {
    pub fn render(self, data: &Value) -> String {
        // With no `<` in it, a name from an event cannot end the element that holds the data.
        let data = data.to_string().replace('<', "\\u003c");
        let script = self.whole_script();
        let scripts = format!("<script type=\"application/json\" id=\"data\">{data}</script><script>{script}</script>");
        let styled = self.template.replacen("<!--style-->", &format!("<style>{STYLE}</style>"), 1);
        styled.replacen("<!--script-->", &scripts, 1)
    }

    fn whole_script(self) -> String {
        format!("{SHARED}{}", self.script)
    }

    /// A content security policy under which only the page's own script runs.
    pub fn policy(self) -> String {
        let hash = base64::engine::general_purpose::STANDARD.encode(Sha256::digest(self.whole_script()));
        format!(
            "default-src 'none'; script-src 'sha256-{hash}'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'"
        )
    }
}

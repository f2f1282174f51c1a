//! `priorwatch demo`: the real daemon on an embedded broker, fed real scores whose true prevalence is known.

use std::io::Write;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::commands::demo::{Demo, News, feed_only};
use crate::config;
use crate::model::length::Length;
use crate::model::mistake::percent;
use crate::serve::history::Published;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Stop after this long, such as 60s [default: run until interrupted]
    #[arg(long = "for", value_name = "TIME")]
    length: Option<Length>,
    /// The address of the page
    #[arg(long, value_name = "ADDRESS", default_value = config::LISTEN)]
    listen: String,
    /// Start no daemon: only write the demo's events, live, to the topic `scores` of this Kafka
    #[arg(long, value_name = "HOST:PORT")]
    brokers: Option<String>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let end = arguments.length.map(|length| Instant::now() + Duration::from_millis(length.nominal() as u64));
    if let Some(brokers) = &arguments.brokers {
        return feed_only(brokers, end);
    }
    let listen = config::address(&arguments.listen).map_err(|mistake| mistake.at("--listen"))?;
    let demo = Demo::start(listen)?;

    println!(
        "A real classifier's scores for \"this flight will be late\", drawn to a known share, four minutes a second."
    );
    println!("The share is steady, then doubles, then recovers. Counting the classifier's decisions understates it.\n");
    println!("Watch it at http://{}/\n", demo.daemon.address()?);
    println!("minute  events  counted  estimate  (95 % interval)    truth");
    demo.play(end, |news| {
        let line = match news {
            News::Window(window, truth) => window_line(window, truth),
            News::Shift(shift) => shift_line(shift),
        };
        Ok(writeln!(std::io::stdout(), "{line}")?)
    })
}

fn window_line(window: &Published, truth: f64) -> String {
    let minute = window.start.strftime("%H:%M");
    let events = window.events;
    let columns = [&window.estimates.cc, &window.prevalence, &window.lower, &window.upper];
    let [counted, estimate, lower, upper] = columns.map(|shares| percent(shares["late"]));
    let truth = percent(truth);
    format!("{minute}   {events:>6}  {counted:>7}  {estimate:>8}  ({lower} to {upper})  {truth:>6}")
}

fn shift_line(shift: &Value) -> String {
    let [state, kind, class, direction] =
        ["state", "kind", "class", "direction"].map(|key| shift[key].as_str().unwrap_or_default());
    let [from, to] = ["from", "to"].map(|key| percent(shift[key].as_f64().unwrap_or_default()));
    match (state, kind) {
        ("firing", "prior") => format!("  ALERT firing: {class} is {direction}, from {from} to {to}"),
        _ => format!("  ALERT {state}: the {kind} shift"),
    }
}

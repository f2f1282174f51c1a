//! Times converged SLD from an array of scores, the summary included. benches/files.py runs it.
//!
//!     sld SCORES.json P0,P1,..

use std::time::Instant;

use ndarray::Array1;
use priorwatch::bench::{Likelihood, Posteriors, Shape, Summary, Total, origin};
use serde_json::json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let [path, prior, ..] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        println!("This is a yardstick that benches/files.py runs.");
        return Ok(());
    };
    let prior = prior.split(',').map(str::parse).collect::<Result<Array1<f64>, _>>()?;
    let windows: Vec<Vec<f64>> = serde_json::from_slice(&std::fs::read(path)?)?;
    let shape = Shape::Classes(prior.len());
    for scores in windows {
        let began = Instant::now();
        let mut summary = Summary::new(shape);
        for (row, offset) in scores.chunks(prior.len()).zip(0..) {
            summary.add(shape, Posteriors::of_labels(row)?, origin(0, offset, 0));
        }
        let seen = Total::of(shape, &summary).observe().remove(0);
        let sld = Likelihood { rows: &seen.scores, weights: &seen.weights, prior: &prior }.maximise(None);
        println!("{}", json!({"seconds": began.elapsed().as_secs_f64(), "sld": sld.shares.to_vec()}));
    }
    Ok(())
}

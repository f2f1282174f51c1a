//! Every configuration that the first release showed still starts.
//!
//! `released.txt` holds the TOML of its docs and its deployment files, each under a line that names its source.

use serde_json::json;

use super::folder::Folder;
use super::items::{Item, MAIL, reference, with};
use super::references::with_two_labels;
use crate::support::assert_fails;

/// The references and secrets that the configurations name, laid out as the docs show them.
fn folder_of_their_files() -> Folder {
    let folder = Folder::new();
    for name in ["validation.parquet", "reference.parquet", "refs/v7.parquet", "refs/v8.parquet"] {
        folder.write(name, reference(MAIL).iter().map(Item::labelled));
    }
    for name in ["survey/approved.csv", "survey/declined.csv"] {
        folder.write(name, reference(&["a", "b"]).iter().map(Item::labelled));
    }
    folder.write("ratings.csv", reference(&["1", "2", "3", "4", "5"]).iter().map(Item::labelled));
    let reviewed = with_two_labels(&reference(MAIL)).into_iter();
    let reviewed =
        reviewed.map(|([abuse, spam], row)| with(row, json!({"y_abuse": abuse, "y_spam": spam, "weight": 2})));
    folder.write("reviewed.csv", reviewed);
    for name in ["secrets/registry", "secrets/password", "secrets/key-password"] {
        folder.write_text(name, "a secret\n");
    }
    folder
}

/// A whole configuration around an excerpt, with its files in the folder.
fn completed(excerpt: &str) -> String {
    let excerpt = excerpt.replace("../assets/flights/", "").replace("/etc/priorwatch/references/", "");
    if excerpt.contains("[monitors.") {
        return excerpt;
    }
    let reference = match excerpt.contains("multilabel") {
        true => "reference = 'reviewed.csv'",
        false if excerpt.contains("reference =") => "",
        false => "reference = 'validation.parquet'",
    };
    format!("[monitors.m]\ntopic = 'scores'\nwindows = ['5m']\n{reference}\n{excerpt}")
}

#[test]
fn every_released_configuration_passes_check() {
    let folder = folder_of_their_files();
    let sections: Vec<&str> = include_str!("released.txt").split("=== ").skip(1).collect();
    assert_eq!(sections.len(), 22);
    for section in sections {
        println!("{section}");
        let (_source, excerpt) = section.split_once('\n').unwrap();
        folder.write_text("priorwatch.toml", &completed(excerpt));
        let output = folder.run("check --offline");
        if excerpt.contains("ca.pem") {
            // The settings are taken, as far as opening the certificates. The system tests have real ones.
            assert_fails(&output, 2, &["ssl.ca.location failed", "1 problem(s)"]);
        } else {
            assert_fails(&output, 0, &[]);
        }
    }
}

//! A setting that could have no effect is refused, by its name.

use super::FORMATS;
use super::effects::folder_in;
use crate::support::assert_fails;

/// Settings whose path the events do not have.
const MISSING_COLUMNS: [(&str, &str); 7] = [
    ("--scores absent", "`scores`"),
    ("--score-names absent", "`score_names`"),
    ("--decision absent", "`decision`"),
    ("--segment absent", "`segments`"),
    ("--where absent=1", "`where`"),
    ("--where header:absent=1", "`where`"),
    ("--time absent --window 1m", "`time`"),
];

#[test]
fn a_path_that_leads_nowhere_is_refused_in_every_format() {
    for format in FORMATS {
        let folder = folder_in(format);
        let replay = |flags: &str| folder.run(&format!("replay mail.{format} --reference ref.{format} {flags}"));
        for (flags, setting) in MISSING_COLUMNS {
            assert_fails(&replay(flags), 2, &["mail.", "`absent`", setting]);
        }
        assert_fails(&replay("--label absent"), 2, &["ref.", "`label`"]);
        assert_fails(&replay("--weight absent"), 2, &["ref.", "`weight`"]);
        assert_fails(&replay(&format!("--where shard=1 --audit audit.{format}")), 2, &["audit.", "`where`"]);
        assert!(!replay("--score-columns absent_{class}").status.success());
    }
}

const WITH_RATES: &str = "tests.csv --sensitivity 0.9 --specificity 0.8";
const WITH_REFERENCE: &str = "mail.csv --reference ref.csv";

/// A command, what is added to it, and the flag that is blamed.
const CONFLICTS: &[(&str, &str, &str)] = &[
    (WITH_RATES, "--weight n", "--weight"),
    (WITH_RATES, "--label truth", "--label"),
    (WITH_RATES, "--reference ref.csv", "--reference"),
    (WITH_RATES, "--confusion 8,2;1,9", "--confusion"),
    (WITH_RATES, "--training-prior 0.5,0.5", "--training-prior"),
    (WITH_RATES, "--task multilabel", "--task"),
    (WITH_RATES, "--baseline reference --window 1m", "--baseline"),
    (WITH_RATES, "--decision result --scale logits", "--scale"),
    (WITH_REFERENCE, "--training-prior 0.5,0.5", "--training-prior"),
    (WITH_REFERENCE, "--version-field model", "--reference"),
    (WITH_REFERENCE, "--score-columns p_{class} --scores p_spam", "--score-columns"),
    (WITH_REFERENCE, "--score-names model --decision shard", "--score-names"),
    (WITH_REFERENCE, "--decision model --top-k 2", "--top-k"),
    (WITH_REFERENCE, "--task multilabel --top-k 1", "--top-k"),
    (WITH_REFERENCE, "--task multilabel --positive spam", "--positive"),
    (WITH_REFERENCE, "--multi-hot true", "--multi-hot"),
    (WITH_REFERENCE, "--tau 1", "--tau"),
    (WITH_REFERENCE, "--task ordinal --tau 1", "tau"),
    (WITH_REFERENCE, "--values 1,2", "--values"),
    (WITH_REFERENCE, "--window 1m --season 1d --baseline reference", "--season"),
    (WITH_REFERENCE, "--window 1d --season 1d", "--season"),
    (WITH_REFERENCE, "--scale logits", "`scale`"),
    ("tickets.csv --reference tickets-ref.csv", "--positive login", "positive"),
];

#[test]
fn a_setting_that_another_leaves_without_effect_is_refused() {
    let folder = folder_in("csv");
    for (command, flags, blamed) in CONFLICTS {
        println!("{command} {flags}");
        assert_fails(&folder.run(&format!("replay {command} {flags}")), 2, &[blamed]);
    }
}

//! What each command does, apart from parsing its arguments and printing its results.

pub mod adjusted;
pub mod check;
pub mod demo;
pub mod evaluate;
pub mod init;
pub mod outfile;
pub mod replay;

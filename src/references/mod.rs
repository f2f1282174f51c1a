//! A monitor's reference files: finding them, reading them, fitting them, and noticing when they change.

mod class_names;
mod file;
mod loaded;
mod locate;
mod warnings;
mod watched;

pub use self::file::LabelledFile;
pub use self::loaded::UnfittedReferences;
pub use self::locate::find;
pub use self::watched::References;

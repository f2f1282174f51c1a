//! Every input is read as its sender meant it, or refused with the setting that settles it.

mod folder;
mod items;
mod layouts;
mod other_tools;
mod pipelines;
mod pipes;
mod references;
mod refusals;
mod released;
mod settings;
mod tensors;
